"""Write-behind: moves the journal into the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from wallet import metrics
from wallet.books import dead_letters
from wallet.books.shards import expect_not_restored, locked, read_state
from wallet.cache.epoch import CachedEpoch
from wallet.cache.protocol import journaled_order
from wallet.models import DeadLetter, Mode, ShardState
from wallet.outages import Fenced
from wallet.transfers import ANSWERED_WITHIN_MS, now_ms

BATCH = 1000


def drain_batch(shard: str, epoch: str) -> int:
    """Book the oldest undrained orders, and return how many there were.

    Any number of processes may do this at once, and any may die half-way: `apply` skips
    what it has seen, and the position moves only after the commit.
    """
    cache = CachedEpoch(shard, epoch)
    progress = cache.progress()
    entries = cache.read_journal(after=progress.drained, limit=BATCH)
    if not entries:
        return 0

    @contextmanager
    def lock() -> Iterator[ShardState]:
        with locked(shard) as state:
            if state.epoch != epoch or (state.mode == Mode.DIRECT and not state.journal_owed):
                raise Fenced(f"The journal of epoch {epoch} of {shard} is discarded.")
            expect_not_restored(state, progress.seq)
            yield state

    orders = []
    for entry in entries:
        try:
            orders.append(journaled_order(entry.record, int(entry.balance)))
        except (msgspec.DecodeError, ValueError) as error:
            dead_letters.set_aside_unreadable(lock, entry.record, error)
    dead_letters.book_or_set_aside(lock, orders)
    order_ids = [order.id for order in orders]
    cache.acknowledge(entries[-1].position, read_state(shard).last_seq, order_ids)
    metrics.drained_orders.labels(shard).inc(len(entries))
    return len(entries)


def has_booked_all_sent_before(shard: str, at_ms: int) -> bool:
    """True for good, apart from dead letters that wait for staff."""
    settled_ms = at_ms + ANSWERED_WITHIN_MS
    if now_ms() < settled_ms:
        return False
    # The lock waits for direct orders that are committing. Any after it are refused as too old.
    with locked(shard) as state:
        if state.mode == Mode.CLOSING or state.journal_owed:
            return False
    if state.mode == Mode.CACHED:
        cache = CachedEpoch(shard, state.epoch)
        oldest = cache.oldest_sent_ms(after=cache.progress().drained)
        # Asked last: an empty journal proves nothing if Redis has just been wiped.
        if (oldest is not None and oldest < settled_ms) or not cache.status().is_open:
            return False
    retrying = DeadLetter.objects.using(shard).exclude(retry_at=None).exclude(order_id="")
    return not retrying.filter(order_id__lt=f"{at_ms:011x}").exists()
