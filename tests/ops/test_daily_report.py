from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.db.models import F, Sum

from ops.models import Turnover
from ops.reports import daily, exports, turnover
from ops.reports.reconciliation import reconcile
from tests.wallet.helpers import SHARD, book, fund, sql, transfer
from wallet.models import Wallet
from wallet.transfers import Kind, adjustment, new_id, refund_of

MARCH_1, MARCH_2 = date(2026, 3, 1), date(2026, 3, 2)


def add_everything_up():
    for shard in ("shard0", "shard1"):
        while turnover.add_up(shard):
            pass


def rows(first, last):
    header, body = exports.daily(first, last)
    return [dict(zip(header, row, strict=True)) for row in body]


@pytest.fixture
def two_days(user, monkeypatch, settings):
    """The last moment of one day in Kathmandu, and the first of the next."""
    settings.TIME_ZONE = "Asia/Kathmandu"
    midnight_ms = int(datetime(2026, 3, 1, 18, 15, tzinfo=UTC).timestamp()) * 1000
    gift, debit = (
        transfer(user, 101, details='{"share_bps":3333}'),
        transfer(user, 30, Kind.DEBIT, account="sales"),
    )
    with monkeypatch.context() as clock:
        clock.setattr("wallet.books.ledger.now_ms", lambda: midnight_ms - 1)
        book(
            transfer(user, 1000, Kind.TOPUP, account="topups:stripe"),
            transfer(user, 200, Kind.TOPUP, account="topups"),
            transfer(user, 50, Kind.GRANT),
            transfer(user, 9, Kind.GRANT, currency="bean"),
            gift,
            debit,
        )
        clock.setattr("wallet.books.ledger.now_ms", lambda: midnight_ms)
        book(
            transfer(user, 1, details='{"share_bps":5000}'),
            transfer(user, 10**6, journaled=True, details="damaged"),
            refund_of(gift),
            refund_of(debit),
            *(adjustment(new_id(user, 0), user, "diamond", change) for change in (7, -20)),
        )


def test_each_day_adds_up_and_the_last_closes_on_what_the_wallets_hold(two_days, monkeypatch):
    monkeypatch.setattr(turnover, "BATCH", 5)
    add_everything_up()
    first, second = (row for row in rows(MARCH_1, MARCH_2) if row["currency"] == "diamond")

    assert {name: value for name, value in first.items() if value} == {
        "day": MARCH_1, "currency": "diamond", "topup": 200, "topup:stripe": 1000, "grant": 50,
        "gift": -101, "debit": -30, "closing": 1119,
        "streamers_share": Decimal("33.6633"), "platform_share": Decimal("67.3367"),
    }  # fmt: skip
    assert {name: value for name, value in second.items() if value} == {
        "day": MARCH_2, "currency": "diamond", "opening": 1119, "gift": -1, "refund:gift": 101,
        "refund:debit": 30, "adjust_up": 7, "adjust_down": -20, "closing": 1236,
        "streamers_share": Decimal("-33.1633"), "platform_share": Decimal("-66.8367"),
    }  # fmt: skip
    wallets = Wallet.objects.using(SHARD).filter(currency="diamond")
    assert wallets.aggregate(all=Sum(F("credited") - F("spent") - F("reclaimed")))["all"] == 1236
    assert [row["opening"] for row in rows(date(2026, 4, 1), date(2026, 4, 1))] == [9, 1236]


def test_a_new_time_zone_moves_the_days(two_days, settings):
    add_everything_up()
    settings.TIME_ZONE = "UTC"
    assert daily.gaps_up_to(MARCH_1).behind == [SHARD]
    add_everything_up()

    assert rows(MARCH_1, MARCH_1)[1]["closing"] == 1236
    assert daily.gaps_up_to(MARCH_1) == ([], [])


def test_two_workers_add_each_entry_once(two_days, monkeypatch):
    sums_between = turnover._sums_between

    def overtaken(*span):
        monkeypatch.setattr(turnover, "_sums_between", sums_between)
        add_everything_up()
        return sums_between(*span)

    monkeypatch.setattr(turnover, "_sums_between", overtaken)
    add_everything_up()

    assert rows(MARCH_2, MARCH_2)[1]["closing"] == 1236


def test_a_restored_ledger_is_added_up_again(user):
    fund(user, 100)
    add_everything_up()
    sql("TRUNCATE wallet_entry")
    sql("UPDATE wallet_shardstate SET last_seq = 0")
    fund(user, 7)
    add_everything_up()

    assert Turnover.objects.get().amount == 7


def test_reconciliation_checks_the_report_against_the_books_and_repairs_it(two_days):
    add_everything_up()
    Turnover.objects.filter(source="stripe").update(amount=999)
    finding = reconcile(full=False).findings.get()

    assert (finding.check_name, finding.expected, finding.found) == ("daily_report", "1236", "1235")
    assert reconcile(full=False).result == "clean"
    assert rows(MARCH_2, MARCH_2)[1]["closing"] == 1236
