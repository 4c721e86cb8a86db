import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from tests.wallet.helpers import (
    SHARD,
    audit,
    balance,
    booked,
    cache,
    drain,
    fund,
    ledger_rejects,
    send,
    sql,
)
from wallet.books import dead_letters
from wallet.models import DeadLetter
from wallet.online import crediting, orders
from wallet.recovery import outbox
from wallet.refusals import Refusal
from wallet.transfers import Status

letters = DeadLetter.objects.using(SHARD)


@pytest.fixture
def poisoned(web, user):
    """An order of 13 coins between two sound ones."""
    fund(user, 100)
    sent = [web(send(user, amount, key=f"k{amount}")).transfer for amount in (1, 13, 2)]
    return sent[1]


def test_an_order_that_fails_is_set_aside_with_its_coins_and_its_key(web, user, poisoned):
    with ledger_rejects("NEW.amount = 13"):
        drain()
    cache().invalidate([user])

    assert (booked(user).spent, booked(user).held) == (3, 13)
    assert web(balance(user)) == 84
    assert web(send(user, 13, key="k13")).transfer.id == poisoned.id
    assert web(orders.find_order(poisoned.id)).status is Status.PENDING
    assert len(web(orders.orders_of(user, None, 10))) == 3
    outbox.compensate(SHARD)
    assert audit()[0] == []


def test_it_is_tried_after_1_10_and_60_seconds_and_then_waits_for_staff(user, poisoned, capsys):
    waits = []
    with ledger_rejects("NEW.amount = 13"):
        drain()
        while (letter := letters.get()).retry_at:
            waits.append((letter.retry_at - timezone.now()).total_seconds())
            dead_letters.retry_due(SHARD)
            assert letters.get().retries == letter.retries
            letters.update(retry_at=timezone.now())
            dead_letters.retry_due(SHARD)
        with pytest.raises(CommandError, match="poisoned"):
            call_command("dead_letters", "retry", f"{SHARD}:{letter.pk}")
    assert waits == pytest.approx([1, 10, 60], abs=0.9)

    call_command("dead_letters")
    assert f"order {poisoned.id}" in capsys.readouterr().out
    call_command("dead_letters", "retry", f"{SHARD}:{letter.pk}")
    assert (booked(user).spent, booked(user).held, letters.count()) == (16, 0, 0)


def test_voiding_releases_the_coins(web, user, poisoned):
    with ledger_rejects("NEW.amount = 13 AND NEW.room = 'room'"):
        drain()
        call_command("dead_letters", "void", f"{SHARD}:{letters.get().pk}", reason="hopeless")
    outbox.compensate(SHARD)

    assert web(balance(user)) == 97
    assert web(orders.find_order(poisoned.id)).status is Status.VOIDED
    assert web(send(user, 13, key="k13")).status is Status.VOIDED
    with pytest.raises(Refusal, match="voided"):
        web(crediting.refund_order(poisoned.id, reason="r", actor="test"))
    assert audit()[0] == []


def test_draining_it_again_holds_nothing_twice(user, poisoned):
    with ledger_rejects("NEW.amount = 13"):
        drain()
        cache().redis.hset(cache().keys.gate, "drained", 0)
        drain()

    assert (letters.count(), booked(user).held, booked(user).spent) == (1, 13, 3)


@pytest.mark.parametrize(
    "record", [b"\xff not json", b'["id","gift","\xc3\xa9","diamond",1,"a","k","c",1]']
)
def test_a_damaged_record_does_not_hold_up_the_journal(web, user, record):
    fund(user, 100)
    epoch = cache()
    epoch.redis.xadd(epoch.keys.journal, {"o": record, "b": 0, "p": 0}, id="0-1")
    epoch.redis.hset(epoch.keys.gate, "head", 1)
    web(send(user, 5))
    drain()

    assert booked(user).spent == 5
    assert not dead_letters.retry(SHARD, letters.get().pk)
    dead_letters.void(SHARD, letters.get().pk, "unreadable")
    assert not letters.exists()


def test_a_fault_of_the_database_sets_nothing_aside(user, poisoned):
    sql("RENAME TABLE wallet_account TO gone")
    try:
        with pytest.raises(Exception, match="wallet_account"):
            drain()
    finally:
        sql("RENAME TABLE gone TO wallet_account")

    assert not letters.exists()
    drain()
    assert booked(user).spent == 16


def test_an_order_that_the_ledger_takes_in_no_form_can_still_be_voided(web, user, poisoned):
    with ledger_rejects("NEW.amount = 13"):
        drain()
        assert not dead_letters.void(SHARD, letters.get().pk, "hopeless")
    outbox.compensate(SHARD)

    assert (web(balance(user)), letters.count()) == (97, 0)
