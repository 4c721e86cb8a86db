"""Half of shard0's buckets, the user's among them, go to an empty shard1."""

import asyncio
from datetime import timedelta
from itertools import count

import pytest
from django.core.management import CommandError, call_command
from django.db import connections
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from ops.models import TurnoverMark
from ops.reports import daily, exports, turnover
from ops.support import selection
from tests.client import unique
from tests.wallet.helpers import (
    audit,
    balance,
    book,
    cache,
    drain,
    fund,
    ledger_rejects,
    mode_becomes,
    send,
    top_up,
    transfer,
)
from wallet import days
from wallet.audit.moves import check_moves
from wallet.books import bulk, direct, feed, lines
from wallet.books.direct import Spend
from wallet.books.shards import read_state
from wallet.books.wallets import read_snapshots
from wallet.days import Period
from wallet.models import Earning, Entry, Member, Mode, Opening, ShardState, Wallet
from wallet.online import crediting, orders, restricting
from wallet.online.link import links
from wallet.outages import Fenced
from wallet.rebalancing import copying, handover, moving
from wallet.rebalancing.plan import CannotMove, even_out, remaining_moves
from wallet.recovery import outbox
from wallet.recovery.steward import Steward
from wallet.refusals import Moving, Refusal
from wallet.transfers import (
    BUCKETS,
    HOUR_MS,
    Kind,
    Status,
    adjustment,
    bucket_of,
    new_id,
    now_ms,
    opening_balance,
    refund_of,
)

DAY_MS = 24 * HOUR_MS


def name(*, moves):
    return next(text for _ in count() if (bucket_of(text := unique()) >= 512) == moves)


@pytest.fixture
def shards(shards, monkeypatch):
    for shard, buckets in (("shard0", range(BUCKETS)), ("shard1", ())):
        ShardState.objects.using(shard).update(buckets=list(buckets))
        TurnoverMark.objects.create(shard=shard)
    monkeypatch.setattr(moving, "NOTICE_S", 0)
    monkeypatch.setattr(moving, "RETRY_AFTER_S", 0)


@pytest.fixture
def user(shards):
    return name(moves=True)


def rebalance(*arguments):
    call_command("rebalance", *arguments)
    assert read_state("shard1").buckets


def assert_books_hold():
    for shard in ("shard0", "shard1"):
        drain(shard)
        outbox.compensate(shard)
        assert audit(shard=shard)[0] == audit(shard=shard, full=False)[0] == []
        assert list(turnover.check_turnover(shard)) == []
    assert list(check_moves()) == []


def book_in_the_past(monkeypatch, days_ago, user, amount, kind):
    at_ms = now_ms() - days_ago * DAY_MS
    with monkeypatch.context() as past:
        past.setattr("wallet.books.ledger.now_ms", lambda: at_ms)
        return book(transfer(user, amount, kind, id=new_id(user, at_ms), at_ms=at_ms))[0].transfer


def begin_and_pause():
    [move] = remaining_moves()
    arrival = handover.begin(move, 0)
    moving._copy_everything(move, arrival, print)
    return move, arrival, handover.pause(move)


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


def test_a_retired_shard_keeps_the_old_orders_and_gets_no_bucket_again(monkeypatch, web, user):
    book_in_the_past(monkeypatch, 90, user, 100, Kind.GRANT)
    old, recent = (book_in_the_past(monkeypatch, ago, user, 7, Kind.GIFT) for ago in (41, 39))
    with pytest.raises(CommandError, match="at least 35"):
        rebalance("--order-days", "3")
    rebalance("--retire", "shard0", "--order-days", "40")

    assert web(balance(user)) == 86
    assert [order.id for order in web(orders.orders_of(user, None, 9))] == [recent.id]
    assert Entry.objects.using("shard0").filter(id=old.id).exists()
    assert (read_state("shard0").buckets, remaining_moves()) == ([], [])
    with pytest.raises(CannotMove, match="Add one first"):
        remaining_moves(["shard1"])
    assert_books_hold()


def test_an_order_that_stayed_behind_cannot_be_refunded_again(monkeypatch, user):
    book_in_the_past(monkeypatch, 90, user, 100, Kind.GRANT)
    refund = refund_of(book_in_the_past(monkeypatch, 60, user, 7, Kind.GIFT))
    book(refund)
    rebalance("--order-days", "40")

    assert outbox.book_credits("shard1", [refund])[0].code == "not_found"


def test_a_command_that_was_overtaken_writes_nothing_more(web, user):
    fund(user, 10)
    move, arrival, _ = begin_and_pause()
    rebalance()
    web(send(user, 4))
    drain("shard1")

    with pytest.raises(CannotMove):
        copying.copy_rows(move, arrival, copying.WALLETS, [user])
    with pytest.raises(CannotMove):
        handover.pause(move)
    assert Wallet.objects.using("shard1").get().spent == 4


def test_a_source_that_is_owed_a_journal_still_says_that_a_user_has_moved(user):
    rebalance()
    ShardState.objects.using("shard0").update(mode=Mode.DIRECT, journal_owed=True)

    assert isinstance(direct.spend("shard0", [Spend(transfer(user, 1))])[0], Moving)


def test_changes_during_the_copy_arrive_too(monkeypatch, web, user):
    payment, close_in = name(moves=True), moving._close_in

    def with_changes(*arguments):
        close_in(*arguments)
        web(top_up(user, 50, payment))
        web(send(user, 8))
        web(restricting.set_frozen(user, frozen=True))

    monkeypatch.setattr(moving, "_close_in", with_changes)
    rebalance()

    assert (web(balance(user)), web(crediting.find_topup(payment)).amount) == (42, 50)
    with pytest.raises(Refusal, match="frozen"):
        web(send(user, 1))


def test_the_gate_refuses_a_process_that_has_not_seen_the_move(web, user):
    fund(user, 10)
    web(send(user, 1))
    stale = links["shard0"].route
    stale.follow = lambda *news: None
    rebalance()

    for attempt in (stale.spend(Spend(transfer(user, 9))), stale.totals(user)):
        with pytest.raises(Fenced):
            web(attempt)
    assert cache().progress().backlog == 0


def test_only_the_moving_users_wait(web, user):
    stays = name(moves=False)
    for each in (user, stays):
        fund(each, 10)
    move, arrival, version = begin_and_pause()
    web(asyncio.sleep(0.4))

    async def both():
        waiting = asyncio.gather(send(user, 1), top_up(user, 5, name(moves=True)))
        await asyncio.gather(send(stays, 1), top_up(stays, 5, name(moves=False)))
        assert not waiting.done()
        assert await asyncio.to_thread(handover.hand_over, move, arrival, version)
        await asyncio.to_thread(handover.finish, "shard0")
        await waiting

    web(both())
    assert (web(balance(user)), web(balance(stays))) == (14, 14)


def test_the_worker_ends_a_pause_that_outlasts_its_command(web, user):
    fund(user, 10)
    move, arrival, version = begin_and_pause()
    assert isinstance(book(transfer(user, 1, Kind.GRANT))[0], Moving)
    handover.rescue(read_state("shard0"))
    assert read_state("shard0").paused_until_ms
    ShardState.objects.using("shard0").update(paused_until_ms=now_ms() - 1)
    handover.rescue(read_state("shard0"))

    assert not handover.hand_over(move, arrival, version)
    assert web(send(user, 1)).transfer.balance == 9
    rebalance()
    assert web(balance(user)) == 9


def test_no_bucket_is_handed_over_while_the_target_lacks_an_entry(user):
    fund(user, 10)
    move, arrival, version = begin_and_pause()
    book(transfer(user, 1, journaled=True))

    assert not handover.hand_over(move, arrival, version)


@pytest.mark.parametrize("steps", range(1, 11))
def test_a_move_that_dies_after_any_transaction_is_finished_by_the_next(monkeypatch, user, steps):
    monkeypatch.setattr(copying, "CHUNK", 2)
    for amount in range(1, 6):
        fund(user, amount)
    left = [steps]

    def dies_in_time(execute, sql, *arguments):
        left[0] -= sql.endswith("FOR UPDATE")
        if left[0] < 0 and sql.endswith("FOR UPDATE"):
            raise KeyboardInterrupt
        return execute(sql, *arguments)

    with (
        connections["shard0"].execute_wrapper(dies_in_time),
        connections["shard1"].execute_wrapper(dies_in_time),
        pytest.raises(KeyboardInterrupt),
    ):
        rebalance()
    assert list(check_moves()) == []
    rebalance()

    assert [line.balance for line in lines.lines_of("shard1", user)] == [15, 10, 6, 3, 1]
    assert [len(read_state(shard).served) for shard in ("shard0", "shard1")] == [512, 512]
    assert_books_hold()


def test_a_dead_letter_holds_the_move_back(web, user):
    fund(user, 100)
    web(send(user, 13))
    with ledger_rejects("NEW.amount = 13"):
        drain()
    with pytest.raises(CommandError, match="dead letters"):
        rebalance()

    assert web(send(user, 1)).transfer.balance == 86


@pytest.mark.parametrize("table", ["wallet_entry", "wallet_wallet"])
def test_a_copy_that_differs_is_not_kept(user, table):
    fund(user, 100)
    column = "amount" if table == "wallet_entry" else "credited"
    with connections["shard1"].cursor() as cursor:
        cursor.execute(
            f"CREATE TRIGGER t BEFORE INSERT ON {table} FOR EACH ROW SET NEW.{column} = 1"
        )
        try:
            with pytest.raises(CommandError, match="differs"):
                rebalance()
        finally:
            cursor.execute("DROP TRIGGER t")

    assert not Wallet.objects.using("shard1").exists()
    rebalance()
    assert_books_hold()


def test_the_audit_finds_a_wrong_opening_and_a_bucket_with_two_owners(user):
    fund(user, 100)
    rebalance()
    Opening.objects.using("shard1").update(credited=101)
    ShardState.objects.using("shard0").update(buckets=list(range(513)))

    assert {found.check for found in audit(shard="shard1")[0]} == {"wallet", "account"}
    assert [found.found for found in check_moves()] == ["shard0 and shard1", "others"]


def test_nothing_moves_to_a_shard_that_a_process_does_not_know(shards):
    Member.objects.using("shard0").create(id="old", shards_known=1)
    with pytest.raises(CommandError, match="web process does not know shard1"):
        rebalance()
    call_command("shards", "direct")
    for shard in ("shard0", "shard1"):
        Steward(shard).step()
    with pytest.raises(CommandError, match="Every shard is in direct mode"):
        rebalance()
    TurnoverMark.objects.filter(shard="shard1").delete()
    with pytest.raises(CommandError, match="No worker tends shard1"):
        rebalance()


@given(st.lists(st.integers(1, 20), min_size=1, max_size=4))
def test_growth_ends_even_and_moves_only_to_new_shards(additions):
    held, former = {"0": set(range(BUCKETS))}, {"0": set()}
    for added in additions:
        new = {str(number) for number in range(len(held), len(held) + added)}
        for shard in sorted(new):
            held[shard], former[shard] = set(), set()
        moves = list(even_out(held, former, ()))

        assert {move.target for move in moves} == new
        assert max(map(len, held.values())) - min(map(len, held.values())) <= 1
        assert sorted(b for buckets in held.values() for b in buckets) == list(range(BUCKETS))
