import asyncio
from datetime import UTC, datetime

import pytest
from django.core.management import call_command

from tests.wallet.helpers import audit, balance, cache, drain, fund, mode_becomes, send, top_up
from wallet import days
from wallet.days import Period
from wallet.models import Mode
from wallet.online import crediting, restricting
from wallet.outages import Outage
from wallet.recovery import outbox
from wallet.refusals import Refusal
from wallet.transfers import HOUR_MS


@pytest.fixture(params=["cached", "direct", "reloaded"])
def spend(request, web, user):
    """Says which of some amounts, sent at once, went through."""
    if request.param == "direct":
        call_command("shards", "direct")
        web(mode_becomes(Mode.DIRECT))

    async def together(amounts, changes):
        return await asyncio.gather(
            *(send(user, n, **changes) for n in amounts), return_exceptions=True
        )

    def spend(*amounts, **changes):
        if request.param == "reloaded":
            drain()
            cache().invalidate([user])
        outcomes = web(together(amounts, changes))
        assert {each.code for each in outcomes if isinstance(each, Exception)} <= {"spend_limit"}
        return [
            n for n, each in zip(amounts, outcomes, strict=True) if not isinstance(each, Refusal)
        ]

    return spend


@pytest.fixture
def clock(monkeypatch, settings):
    """An hour before the last day of a month begins, in Shanghai."""
    settings.TIME_ZONE = "Asia/Shanghai"
    now = [int(datetime(2100, 1, 30, 15, tzinfo=UTC).timestamp()) * 1000]
    for module in ("transfers", "books.ledger", "books.terms"):
        monkeypatch.setattr(f"wallet.{module}.now_ms", lambda: now[0])

    def hours_pass(hours):
        drain()
        now[0] += hours * HOUR_MS

    return hours_pass


def limit(user, banned=False, **caps):
    caps = {Period(period): {"diamond": most} for period, most in caps.items()}
    return restricting.set_limits(user, banned=banned, caps=caps)


def test_caps_count_what_was_spent_before_and_start_again_with_their_period(
    web, user, clock, spend
):
    fund(user, 10_000)
    assert spend(40) == [40]
    web(limit(user, day=100, month=150))

    assert spend(61, 30, 30, 1) == [30, 30]
    clock(2)
    assert spend(51, 50, 1) == [50]
    clock(24)
    assert spend(101, 60) == [60]
    assert spend(41, 40) == [40]


def test_a_top_up_or_a_new_cap_gives_no_allowance_back(web, user, spend):
    fund(user, 100)
    web(limit(user, day=10))
    assert spend(10) == [10]
    web(top_up(user, 5))
    outbox.compensate("shard0")
    assert spend(1) == []
    web(limit(user, day=12))

    assert spend(3, 2) == [2]
    drain()
    outbox.compensate("shard0")
    assert audit()[0] == []


def test_a_cap_is_for_its_currency_and_a_ban_for_all(web, user, spend):
    fund(user, 100)
    fund(user, 100, currency="bean")
    web(limit(user, day=0))
    assert (spend(1), spend(1, currency="bean")) == ([], [1])
    web(limit(user, banned=True))
    assert spend(1, currency="bean") == []
    web(limit(user))
    assert spend(100) == [100]


def test_a_replay_is_answered_even_over_the_cap(web, user, spend):
    fund(user, 100)
    web(limit(user, day=10))

    assert [spend(10, key="k") for _ in "ab"] == [[10], [10]]


def test_periods_follow_the_clock_changes_of_the_time_zone(settings):
    settings.TIME_ZONE = "Europe/Berlin"
    second_half_past_two = int(datetime(2026, 10, 25, 1, 30, tzinfo=UTC).timestamp()) * 1000
    lengths = {period: days.bounds(period, second_half_past_two) for period in Period}

    assert [(end - start) // HOUR_MS for start, end in lengths.values()] == [1, 25, 169, 745]
    assert lengths[Period.HOUR][0] == second_half_past_two - HOUR_MS // 2


def test_a_top_up_that_stopped_after_its_claim_is_charged_back_for_good(web, user, monkeypatch):
    async def die(transfer):
        raise Outage

    with monkeypatch.context() as crash:
        crash.setattr(crediting, "_credit", die)
        with pytest.raises(Outage):
            web(top_up(user, 50, "half-done"))
    web(crediting.charge_back("half-done", reason="r", actor="test"))

    assert web(top_up(user, 50, "half-done")).replayed
    assert web(balance(user)) == 0
