"""Whatever commits in MySQL first reaches Redis from here, at once or by compensation."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from redis import RedisError

from wallet.books import ledger
from wallet.books.bulk import Probe
from wallet.books.ledger import Outcome
from wallet.books.shards import expect_not_restored, locked, read_state
from wallet.books.wallets import read_rows, snapshots_of_terms
from wallet.cache.epoch import CHUNK, CachedEpoch
from wallet.models import Mode, OutboxItem, ShardState
from wallet.outages import Fenced
from wallet.transfers import Kind, Receipt, Totals, Transfer

logger = logging.getLogger(__name__)

_has_items = Probe(OutboxItem.objects.all())


def book_credits(shard: str, transfers: Sequence[Transfer]) -> list[Outcome]:
    """Commit anything but orders. `deliver_credits` then tells Redis."""
    seq, spent_in_cache = _ask_cache(read_state(shard), list({t.user for t in transfers}))
    with locked(shard) as state:
        expect_not_restored(state, seq)
        outcomes = ledger.apply(state, transfers, spent_in_cache=spent_in_cache)
    for outcome in outcomes:
        if isinstance(outcome, Receipt) and outcome.transfer.kind is Kind.REFUND:
            _log_refund(shard, outcome)
    return outcomes


def _log_refund(shard: str, receipt: Receipt) -> None:
    if not receipt.replayed:
        facts = receipt.transfer.facts
        fields = {"shard": shard, "order": facts.get("order"), "actor": facts.get("actor")}
        logger.info("An order is refunded", extra=fields)


def deliver_credits(shard: str, outcomes: Sequence[Outcome]) -> None:
    """Returns once the coins can be spent. Should it never, the outbox makes up for that."""
    booked = [outcome.transfer for outcome in outcomes if isinstance(outcome, Receipt)]
    items = [OutboxItem(user=t.user, key=t.key if t.kind is Kind.GRANT else "") for t in booked]
    deliver_now(shard, items)


def deliver_now(shard: str, items: Sequence[OutboxItem]) -> None:
    state = read_state(shard)
    if state.mode == Mode.CLOSING:
        raise Fenced(f"Some processes may still be using the cache of {shard}.")
    if items and state.mode == Mode.CACHED:
        _deliver(state, items)


def compensate(shard: str) -> int:
    """Deliver the oldest items of the outbox, whether they arrived before or not."""
    items = _has_items(shard) and list(OutboxItem.objects.using(shard).order_by("pk")[:CHUNK])
    if not items:
        return 0
    state = read_state(shard)
    if state.mode == Mode.CACHED:
        _deliver(state, items)
    OutboxItem.objects.using(shard).filter(pk__in=[item.pk for item in items]).delete()
    return len(items)


def _deliver(state: ShardState, items: Sequence[OutboxItem]) -> None:
    snapshots = snapshots_of_terms(state.name, {item.user for item in items})
    for row in read_rows(state.name, snapshots):
        # `spent` is Redis's to raise. Passed on late, it could hold coins that a void released.
        snapshots[row.user].totals[row.currency] = Totals(row.credited, 0, row.reclaimed)
    for item in items:
        if item.key:
            snapshots[item.user].keys.append(item.key)
    cache = CachedEpoch(state.name, state.epoch)
    cache.update(state.last_seq, snapshots)
    if stale := {item.user for item in items if item.reload}:
        cache.invalidate(stale)


def _ask_cache(state: ShardState, users: Sequence[str]) -> tuple[int, dict[tuple[str, str], int]]:
    """How far Redis has seen the ledger reach, and what it counts as spent by each wallet."""
    if state.mode == Mode.CACHED:
        cache = CachedEpoch(state.name, state.epoch)
        with suppress(RedisError, Fenced):
            return cache.progress().seq, {
                (user, currency): totals.spent
                for user, wallet in zip(users, cache.read(users), strict=True)
                for currency, totals in wallet.currencies
            }
    return 0, {}
