"""The worker's side of refunds and adjustments, step by step."""

from datetime import UTC, date, datetime
from uuid import uuid4

import pytest
from django.contrib.auth.models import User
from django.db import IntegrityError, OperationalError

from ops.models import Correction, RefundPart
from ops.support import booking, corrections, selection
from tests.client import unique
from tests.wallet.helpers import SHARD, audit, book, booked, fund, ledger_rejects, transfer
from wallet.recovery import outbox
from wallet.transfers import Kind, refund_of

ALL_DAYS = (date(2000, 1, 1), date(2999, 1, 1))


def request():
    return corrections.Request(uuid4(), User.objects.create(username=unique()), "why")


def ask_for_everything(user):
    return corrections.ask_for_refund(request(), selection.select_days(SHARD, user, *ALL_DAYS))


def work():
    steps = 0
    while booking.book_next_steps(SHARD):
        steps += 1
    return steps


def outcome(correction):
    correction.refresh_from_db()
    return correction.status, sum(part.refunded or 0 for part in correction.parts.all())


@pytest.fixture
def orders(user):
    fund(user, 1200)
    return [receipt.transfer for receipt in book(*(transfer(user, 1) for _ in range(1200)))]


def test_a_long_refund_goes_in_steps_and_only_on_its_own_shard(user, orders):
    refund = ask_for_everything(user)

    assert not booking.book_next_steps("shard1")
    booking.book_next_steps(SHARD)
    assert outcome(refund) == ("running", 500)
    assert (work(), outcome(refund)) == (2, ("done", 1200))
    outbox.compensate(SHARD)
    assert (booked(user).credited, audit()[0]) == (2400, [])


def test_a_worker_that_dies_after_the_commit_refunds_nothing_twice(user, orders, monkeypatch):
    def die(*args, **kwargs):
        raise OperationalError(2013, "Lost connection")

    refund = ask_for_everything(user)
    with monkeypatch.context() as crash:
        crash.setattr(RefundPart, "save", die)
        with pytest.raises(OperationalError):
            work()
    assert booked(user).credited == 1700
    work()

    assert (outcome(refund), booked(user).credited) == (("done", 1200), 2400)


def test_overlapping_refunds_each_count_only_their_own(user, orders):
    first, second = ask_for_everything(user), ask_for_everything(user)
    book(refund_of(orders[0], actor="key:billing"))
    work()

    assert (outcome(first), outcome(second)) == (("done", 1199), ("done", 0))
    assert booked(user).credited == 2400


def test_one_that_fails_holds_up_no_other(user, orders):
    refund = ask_for_everything(user)
    adjustment = corrections.ask_for_adjustment(request(), user, "diamond", 13)
    corrections.approve(adjustment, refund.asked_by)
    with ledger_rejects("NEW.amount = 13"):
        work()

    assert (outcome(adjustment), outcome(refund)) == (("failed", 0), ("done", 1200))
    assert "poisoned" in adjustment.note


def test_an_adjustment_is_booked_once_however_late_it_is_repeated(user, monkeypatch):
    adjustment = corrections.ask_for_adjustment(request(), user, "diamond", 70)
    assert work() == 0
    corrections.approve(adjustment, request().staff)
    work()
    Correction.objects.update(status="running")
    monkeypatch.setattr("wallet.transfers.KEY_LIFETIME_MS", -1000)
    work()

    assert (outcome(adjustment)[0], booked(user).credited) == ("done", 70)


def test_the_database_refuses_an_approval_by_the_person_who_asked(user):
    adjustment = corrections.ask_for_adjustment(request(), user, "diamond", 70)

    with pytest.raises(IntegrityError):
        corrections.approve(adjustment, adjustment.asked_by)


def test_days_are_the_platforms_and_include_the_last(user, settings, monkeypatch):
    settings.TIME_ZONE = "Asia/Shanghai"
    midnight_ms = int(datetime(2026, 3, 1, 16, tzinfo=UTC).timestamp()) * 1000
    for amount, offset_ms in ((1, -1), (2, 0), (4, 86_399_999), (8, 86_400_000)):
        monkeypatch.setattr("wallet.books.ledger.now_ms", lambda ms=offset_ms: midnight_ms + ms)
        book(transfer(user, amount, Kind.GRANT), transfer(user, amount))

    day = date(2026, 3, 2)
    assert selection.select_days(SHARD, user, day, day).amounts == {"diamond": 6}


def test_too_many_orders_are_refused_and_never_cut_short(user, orders, monkeypatch):
    monkeypatch.setattr(selection, "MOST_ORDERS", 1199)
    chosen = selection.select_days(SHARD, user, *ALL_DAYS)

    assert (chosen.is_too_large, chosen.order_ids) == (True, [])
