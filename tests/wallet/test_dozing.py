import asyncio

import pytest

from tests.client import eventually
from tests.wallet.helpers import SHARD, balance, booked, fund, send
from wallet.books import bulk
from wallet.models import Member
from wallet.online import link, threads
from wallet.online.link import links


@pytest.fixture
def doze(web, monkeypatch):
    """Lets shard0's link doze off, while shard1's is kept in use."""
    monkeypatch.setattr(link, "DOZE_AFTER_S", 0.1)
    monkeypatch.setattr(link, "FEWEST_AWAKE", 1)

    async def doze():
        links[SHARD].hurry()
        async with asyncio.timeout(5):
            while not links[SHARD].is_dozing or links[SHARD]._leaving:
                links["shard1"].hurry()
                await asyncio.sleep(0.02)

    return lambda: web(doze())


def test_an_unused_link_books_its_copies_signs_off_and_comes_back(web, user, doze):
    fund(user, 10)
    web(send(user, 3))
    doze()

    assert (booked(user).spent, Member.objects.using(SHARD).count()) == (3, 0)
    assert web(balance(user)) == 7
    assert Member.objects.using(SHARD).count() == 1


def test_a_dozing_link_takes_the_place_of_one_that_fails(web, doze, monkeypatch):
    doze()
    monkeypatch.setattr(links["shard1"]._steward, "shard", SHARD + "-missing")
    web(asyncio.sleep(1))

    assert web(links[SHARD].mode()) == "cached"


def test_a_pool_gives_its_connections_back(shards, monkeypatch):
    monkeypatch.setattr(threads, "POOL_LIFETIME_S", 0.5)
    pool = threads.DatabaseThreads(SHARD, 2)
    [(number,)] = asyncio.run(pool.run(bulk.select, SHARD, "SELECT CONNECTION_ID()"))

    def is_open():
        return bulk.select(
            SHARD, "SELECT 1 FROM information_schema.processlist WHERE id = %s", number
        )

    assert is_open()
    eventually(lambda: not is_open())
