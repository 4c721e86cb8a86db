"""Orders that commit straight to MySQL, while a shard has no cache."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from django.conf import settings

from wallet import refusals
from wallet.books import ledger
from wallet.books.keys import booked_since
from wallet.books.ledger import Outcome
from wallet.books.shards import locked, read_state
from wallet.books.terms import Allowance, read_allowances, read_terms
from wallet.books.wallets import read_totals
from wallet.models import Mode, ShardState
from wallet.outages import Fenced
from wallet.refusals import Moving, Refusal
from wallet.transfers import ANSWERED_WITHIN_MS, Kind, Totals, Transfer, bucket_of, now_ms

MINUTE_MS = 60_000


class Spend(msgspec.Struct, gc=False):
    """An order, and the terms on which it may be charged."""

    order: Transfer
    per_minute: int = 0  # the most that its user may send in its room; 0 is no limit
    refusal: Refusal | None = None  # the answer, unless the order turns out to be a repeat


def spend(shard: str, spends: Sequence[Spend]) -> list[Outcome]:
    with locked(shard) as state:
        _expect_direct(state)
        orders = [spend.order for spend in spends]
        outcomes = ledger.apply(state, orders, limits=_Limits(state, spends))
        state.save(update_fields=["direct_second", "direct_sends"])
    if state.journal_owed:
        # The journal that is out of reach may hold an order under the same key.
        return [refusals.outcome_unknown() if type(o) is Refusal else o for o in outcomes]
    return outcomes


def totals_of(shard: str, users: Sequence[str]) -> list[dict[str, Totals] | Moving]:
    totals = read_totals(shard, users)
    served = still_served(shard)
    return [totals[user] if bucket_of(user) in served else Moving() for user in users]


def still_served(shard: str) -> frozenset[int]:
    """Raises Fenced unless the shard is direct."""
    _expect_direct(state := read_state(shard))
    return state.served


def _expect_direct(state: ShardState) -> None:
    if state.mode != Mode.DIRECT:
        raise Fenced(f"{state.name} is {state.mode}.")


class _Limits:
    """Counts under the shard's lock, so that all processes share each limit."""

    def __init__(self, state: ShardState, spends: Sequence[Spend]) -> None:
        self.state = state
        self.spends = {spend.order.id: spend for spend in spends}
        self.now_ms = now_ms()
        if state.direct_second != self.now_ms // 1000:
            state.direct_second, state.direct_sends = self.now_ms // 1000, 0
        self.sent_at: dict[tuple[str, str], list[int]] = defaultdict(list)
        users, since_ms = {spend.order.user for spend in spends}, self.now_ms - MINUTE_MS
        self.terms = read_terms(state.name, users)
        self.allowances = read_allowances(state.name, self.terms)
        gifts = booked_since(state.name, since_ms, users, [Kind.GIFT], "`user`, room, at_ms")
        for user, room, at_ms in gifts:
            if at_ms > since_ms:
                self.sent_at[user, room].append(at_ms)

    def refusal_for(self, order: Transfer) -> Refusal | None:
        spend = self.spends[order.id]
        if spend.refusal:
            return spend.refusal
        if order.at_ms < self.now_ms - ANSWERED_WITHIN_MS:
            return refusals.outcome_unknown()  # its caller was told so while it waited
        if bar := self.terms[order.user].bar:
            return bar.refusal
        left = min((each.most - each.used for each in self._caps_on(order)), default=order.amount)
        if left < order.amount:
            return refusals.over_cap(left)
        sent_at = self.sent_at[order.user, order.room]
        if 0 < spend.per_minute <= len(sent_at):
            return refusals.too_fast(sorted(sent_at)[-spend.per_minute] + MINUTE_MS - self.now_ms)
        if self.state.direct_sends >= settings.DIRECT_SENDS_PER_S:
            return refusals.rate_limited("The service is running at reduced capacity.")
        return None

    def count(self, order: Transfer) -> None:
        self.state.direct_sends += 1
        self.sent_at[order.user, order.room].append(order.at_ms)
        for allowance in self._caps_on(order):
            allowance.used += order.amount

    def _caps_on(self, order: Transfer) -> list[Allowance]:
        return [each for each in self.allowances[order.user] if each.currency == order.currency]
