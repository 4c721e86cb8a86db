"""Which buckets go where, and where none may go."""

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from ops.models import TurnoverMark
from tests.wallet.helpers import (
    balance,
)
from tests.wallet.rebalancing.helpers import assert_books_hold, book_in_the_past, rebalance
from wallet.books.shards import read_state
from wallet.models import Entry, Member
from wallet.online import orders
from wallet.rebalancing.plan import CannotMove, even_out, remaining_moves
from wallet.recovery.steward import Steward
from wallet.transfers import (
    BUCKETS,
    Kind,
)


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
