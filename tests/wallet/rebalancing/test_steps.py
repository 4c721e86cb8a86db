"""A move's copy, pause and handover, and what may happen between them."""

import asyncio

import pytest
from django.core.management import CommandError
from django.db import connections

from tests.wallet.helpers import (
    audit,
    balance,
    book,
    cache,
    drain,
    fund,
    ledger_rejects,
    send,
    top_up,
    transfer,
)
from tests.wallet.rebalancing.helpers import (
    assert_books_hold,
    name,
    rebalance,
)
from wallet.audit.moves import check_moves
from wallet.books import direct, lines
from wallet.books.direct import Spend
from wallet.books.shards import read_state
from wallet.models import Mode, Opening, ShardState, Wallet
from wallet.online import crediting, restricting
from wallet.online.link import links
from wallet.outages import Fenced
from wallet.rebalancing import copying, handover, moving
from wallet.rebalancing.plan import CannotMove, remaining_moves
from wallet.refusals import Moving, Refusal
from wallet.transfers import (
    Kind,
    now_ms,
)


def begin_and_pause():
    [move] = remaining_moves()
    arrival = handover.begin(move, 0)
    moving._copy_everything(move, arrival, print)
    return move, arrival, handover.pause(move)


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
