import asyncio

import pytest
from django.db import OperationalError

from giftroom.demo.seed import seed_demo
from gifts import changes
from gifts.directory import Directory
from gifts.models import Gift, Room
from tests.client import unique
from wallet.outages import Outage


def test_a_new_process_serves_from_the_bus_while_the_control_database_is_down(shards, monkeypatch):
    def unreachable(*args):
        raise OperationalError(2003, "Can't connect")

    room = Room.objects.create(id=unique(), streamer="s")
    gift = Gift.objects.create(id=unique(), name="g", price=7, lane="combo")
    asyncio.run(Directory().room(room.id))
    newcomer = Directory()
    with monkeypatch.context() as outage:
        outage.setattr(changes, "since", unreachable)
        assert asyncio.run(newcomer.room(room.id)).streamer == "s"
        assert asyncio.run(newcomer.gift(gift.id)).price == 7
        with pytest.raises(Outage):
            asyncio.run(newcomer.room("never-seen"))

    room.paused = True
    room.save()
    asyncio.run(newcomer.refresh())
    assert asyncio.run(newcomer.room(room.id)).paused


@pytest.mark.parametrize("demo", [True, False])
def test_the_demos_rows_exist_only_for_the_demo(shards, settings, demo):
    seed_demo()
    settings.DEMO = demo

    assert bool(asyncio.run(Directory().room("lobby"))) == demo
    assert bool(asyncio.run(Directory().gift("rocket"))) == demo
