"""Whatever commits in MySQL first reaches Redis from here, at once or by compensation."""

from collections.abc import Sequence
from contextlib import suppress

from redis import RedisError

from wallet.books import ledger
from wallet.books.ledger import Outcome
from wallet.books.shards import locked, read_state
from wallet.books.wallets import Snapshot, read_rows
from wallet.cache.epoch import CHUNK, CachedEpoch
from wallet.models import Mode, OutboxItem, ShardState
from wallet.outages import Fenced
from wallet.transfers import Kind, Receipt, Totals, Transfer


def credit(shard: str, transfers: Sequence[Transfer]) -> list[Outcome]:
    """Book top-ups, grants or refunds, and make them spendable."""
    spent_in_cache = _spent_in_cache(read_state(shard), [t.user for t in transfers])
    with locked(shard) as state:
        outcomes = ledger.apply(state, transfers, spent_in_cache=spent_in_cache)
    booked = [outcome.transfer for outcome in outcomes if isinstance(outcome, Receipt)]
    items = [OutboxItem(user=t.user, key=t.key if t.kind is Kind.GRANT else "") for t in booked]
    if items and state.mode == Mode.CACHED:
        # The rows that `apply` left in the outbox make up for a failure here.
        with suppress(RedisError, Fenced):
            _deliver(state, items)
    return outcomes


def compensate(shard: str) -> int:
    """Deliver the oldest items of the outbox, whether they arrived before or not."""
    items = list(OutboxItem.objects.using(shard).order_by("pk")[:CHUNK])
    if not items:
        return 0
    state = read_state(shard)
    if state.mode == Mode.CACHED:
        _deliver(state, items)
    OutboxItem.objects.using(shard).filter(pk__in=[item.pk for item in items]).delete()
    return len(items)


def _deliver(state: ShardState, items: Sequence[OutboxItem]) -> None:
    snapshots = {item.user: Snapshot() for item in items}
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


def _spent_in_cache(state: ShardState, users: Sequence[str]) -> dict[tuple[str, str], int]:
    if state.mode != Mode.CACHED:
        return {}
    try:
        wallets = CachedEpoch(state.name, state.epoch).read(users)
    except (RedisError, Fenced):
        return {}
    return {
        (user, currency): totals.spent
        for user, wallet in zip(users, wallets, strict=True)
        for currency, totals in wallet.currencies
    }
