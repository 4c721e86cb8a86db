"""What users, support and finance see of a move."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from django.utils import timezone

from ops.reports import daily, exports
from ops.support import selection
from tests.client import unique
from tests.wallet.helpers import (
    balance,
    book,
    drain,
    fund,
    mode_becomes,
    send,
    top_up,
    transfer,
)
from tests.wallet.rebalancing.helpers import (
    DAY_MS,
    assert_books_hold,
    book_in_the_past,
    name,
    rebalance,
)
from wallet import days
from wallet.books import bulk, feed, lines
from wallet.books.wallets import read_snapshots
from wallet.days import Period
from wallet.models import Earning, Mode
from wallet.online import crediting, orders, restricting
from wallet.recovery import outbox
from wallet.refusals import Refusal
from wallet.transfers import (
    Kind,
    Status,
    adjustment,
    new_id,
    now_ms,
    opening_balance,
    refund_of,
)


@pytest.mark.parametrize("mode", [Mode.CACHED, Mode.DIRECT])
def test_a_user_notices_nothing(web, user, mode):
    if mode == Mode.DIRECT:
        call_command("shards", "direct", "--shard", "shard0")
        web(mode_becomes(mode))
    payment = name(moves=True)
    topup = web(top_up(user, 100, payment)).transfer
    sent = [web(send(user, amount, key=f"k{amount}")).transfer for amount in (1, 2, 3)]
    rebalance()

    assert web(balance(user)) == 94
    assert web(send(user, 2, key="k2")).transfer.id == sent[1].id
    assert web(top_up(user, 100, payment)).transfer.id == topup.id
    with pytest.raises(Refusal, match="other content"):
        web(top_up(name(moves=False), 100, payment))
    assert not web(crediting.refund_order(sent[0].id, reason="r", actor="a")).replayed
    assert web(orders.find_order(sent[0].id)).status is Status.REFUNDED
    last = web(send(user, 95)).transfer
    drain("shard1")
    newest_first = [order.id for order in (last, *sent[::-1])]
    assert [order.id for order in web(orders.orders_of(user, None, 9))] == newest_first
    assert [order.id for order in web(orders.orders_of(user, sent[2].id, 9))] == newest_first[2:]
    everyones = web(orders.latest_orders(None, 9))
    assert ([o.id for o in everyones], everyones[-1].status) == (newest_first, Status.REFUNDED)
    assert [e.balance for e in web(orders.statement(user, None, 9))] == [0, 95, 94, 97, 99, 100]
    assert [e.balance for e in web(orders.statement(user, sent[1].id, 9))] == [99, 100]
    assert web(crediting.charge_back(payment, reason="r", actor="a")).transfer.balance == -100
    assert_books_hold()


def test_what_happened_once_does_not_happen_again_after_a_move(web, user):
    correction = adjustment(new_id(user, now_ms()), user, "diamond", -30)
    book(opening_balance(user, "diamond", 20))
    order = web(send(user, 5)).transfer
    drain()
    web(crediting.refund_order(order.id, reason="r", actor="a"))
    book(correction)
    rebalance()

    repeats = outbox.book_credits("shard1", [opening_balance(user, "diamond", 20), correction])
    assert [each.replayed for each in repeats] == [True, True]
    assert web(crediting.refund_order(order.id, reason="r", actor="a")).replayed
    assert web(balance(user)) == -10
    assert_books_hold()


def test_a_cap_counts_what_was_spent_on_the_old_shard(web, user):
    fund(user, 100)
    web(restricting.set_limits(user, banned=False, caps={Period.MONTH: {"diamond": 10}}))
    web(send(user, 7))
    rebalance()

    with pytest.raises(Refusal, match="leave 3"):
        web(send(user, 4))
    assert web(send(user, 3)).transfer.balance == 90


def test_reports_count_each_entry_and_each_wallet_once(web, user):
    stays = name(moves=False)
    for each in (user, stays):
        fund(each, 100)
    order = web(send(user, 10, details='{"share_bps":5000}')).transfer
    web(send(user, 4, details='{"share_bps":5000}'))
    rebalance()
    web(crediting.refund_order(order.id, reason="r", actor="a"))
    assert_books_hold()

    [day] = daily.daily_report(timezone.localdate(), timezone.localdate())
    assert (day.closing, day.net_gifts, day.streamers_share) == (196, 4, 2)
    assert list(exports.balances()[1]) == [(stays, "diamond", 100), (user, "diamond", 96)]
    assert [entry.kind for entry in feed.entries_after("shard1", 0, 9)] == [Kind.REFUND]
    assert feed.span_of("shard1", 0, now_ms() + 1) == (0, 1)
    assert [Earning.objects.using(s).get().shares for s in ("shard0", "shard1")] == [70000, -50000]


def test_support_finds_carried_orders_by_their_day(monkeypatch, user):
    book_in_the_past(monkeypatch, 9, user, 100, Kind.GRANT)
    old = [book_in_the_past(monkeypatch, ago, user, ago, Kind.GIFT) for ago in (8, 5, 2)]
    rebalance()
    day = timezone.localdate() - timedelta(days=5)

    assert selection.select_days("shard1", user, day, day).order_ids == [old[1].id]
    seq = lines.last_seq_of("shard1", user, days.end_ms(day))
    shown = lines.lines_of("shard1", user, up_to_seq=seq)
    assert [(line.balance, line.booked_ms) for line in shown[:2]] == [
        (87, old[1].at_ms),
        (92, old[0].at_ms),
    ]


@pytest.mark.parametrize("shard", ["shard0", "shard1"])
def test_loading_a_wallet_never_walks_its_older_history(monkeypatch, web, user, shard):
    def rows_read():
        status = dict(bulk.select(shard, "SHOW SESSION STATUS LIKE 'Handler_%%'"))
        walks = ("read_next", "read_prev", "read_rnd_next", "icp_attempts")
        return sum(int(status.get(f"Handler_{name}", 0)) for name in walks)

    then_ms = now_ms() - 90 * DAY_MS
    with monkeypatch.context() as past:
        past.setattr("wallet.books.ledger.now_ms", lambda: then_ms)
        book(*(transfer(user, 1, Kind.GRANT, at_ms=then_ms) for _ in range(3000)))
    web(restricting.set_limits(user, banned=False, caps={Period.MONTH: {"diamond": 10}}))
    web(send(user, 7))
    rebalance()

    before = rows_read()
    loaded = read_snapshots(shard, [user, *(unique() for _ in range(300))])[user]
    assert rows_read() - before < 1000
    assert (len(loaded.keys), loaded.allowances[0].used) == (1, 7)


def test_an_order_that_stayed_behind_cannot_be_refunded_again(monkeypatch, user):
    book_in_the_past(monkeypatch, 90, user, 100, Kind.GRANT)
    refund = refund_of(book_in_the_past(monkeypatch, 60, user, 7, Kind.GIFT))
    book(refund)
    rebalance("--order-days", "40")

    assert outbox.book_credits("shard1", [refund])[0].code == "not_found"
