import pytest
from django.core.management import call_command

from tests.wallet.helpers import (
    SHARD,
    audit,
    balance,
    cache,
    drain,
    fund,
    mode_becomes,
    send,
    top_up,
)
from wallet.books import terms
from wallet.books.wallets import read_snapshots
from wallet.models import Entry, Mode
from wallet.online import restricting
from wallet.recovery import outbox
from wallet.refusals import Refusal


@pytest.mark.parametrize("mode", [Mode.CACHED, Mode.DIRECT])
def test_a_frozen_wallet_is_credited_and_replayed_but_spends_nothing(web, user, mode):
    if mode == Mode.DIRECT:
        call_command("shards", "direct")
        web(mode_becomes(mode))
    fund(user, 100)
    first = web(send(user, 10, key="before"))
    web(restricting.set_frozen(user, frozen=True))

    with pytest.raises(Refusal, match="frozen"):
        web(send(user, 10, key="during"))
    assert web(send(user, 10, key="before")).transfer.id == first.transfer.id
    assert web(top_up(user, 5)).transfer.balance == 95
    drain()
    assert not Entry.objects.using(SHARD).filter(voided=True).exists()

    web(restricting.set_frozen(user, frozen=False))
    assert web(send(user, 10, key="during")).transfer.balance == 85


def test_a_freeze_that_never_reached_redis_is_repeated(web, user):
    fund(user, 100)
    outbox.compensate(SHARD)
    web(balance(user))
    terms.change_terms(SHARD, user, {"frozen": True})
    outbox.compensate(SHARD)

    with pytest.raises(Refusal, match="frozen"):
        web(send(user, 1))


def test_older_terms_that_arrive_late_change_nothing(web, user):
    fund(user, 100)
    web(balance(user))
    web(restricting.set_frozen(user, frozen=False))
    late = read_snapshots(SHARD, [user])
    web(restricting.set_frozen(user, frozen=True))
    cache().update(0, late)

    with pytest.raises(Refusal, match="frozen"):
        web(send(user, 1))


def test_the_audit_notices_a_freeze_that_redis_has_lost(web, user):
    fund(user, 100)
    web(balance(user))
    web(restricting.set_frozen(user, frozen=True))
    outbox.compensate(SHARD)
    cache().redis.hset(cache().keys.wallet(user), "bar", "")

    [difference], _ = audit()
    assert difference.expected.endswith("frozen")
