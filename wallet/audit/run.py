"""The audit of one shard, from start to end."""

import time
from collections.abc import Iterator

from wallet.audit.books import check_books
from wallet.audit.cache import check_cache
from wallet.audit.earnings import check_earnings
from wallet.audit.findings import Coverage, Difference, Progress
from wallet.books.shards import read_state
from wallet.cache.epoch import CachedEpoch
from wallet.models import Mode, OutboxItem, TallyMark

POLL_S = 0.1


def audit_shard(
    shard: str, coverage: Coverage, progress: Progress, *, full: bool, repair: bool
) -> Iterator[Difference]:
    """Safe under any load. It may repair the cache and the earnings, but never a balance."""
    mark = None if full else TallyMark.objects.using(shard).first()
    yield from check_earnings(shard, mark.seq if mark else 0, progress, repair=repair)
    yield from check_books(shard, coverage, progress, full=full)
    yield from check_cache(shard, coverage, progress, repair=repair)


def wait_for_drain(shard: str, patience_s: float) -> Difference | None:
    """Wait for what is on its way now, giving up once nothing has moved for `patience_s`."""
    outbox = OutboxItem.objects.using(shard)
    last_item = outbox.order_by("pk").values_list("pk", flat=True).last() or 0
    heads: dict[str, int] = {}
    before, moved_at = "", time.monotonic()
    while True:
        state = read_state(shard)
        if state.mode == Mode.CACHED:
            journal = CachedEpoch(shard, state.epoch).progress()
            orders = max(0, heads.setdefault(state.epoch, journal.head) - journal.drained)
            items = outbox.filter(pk__lte=last_item).count()
            waiting = f"{orders} orders and {items} credits" if orders or items else ""
        else:
            unsettled = state.mode == Mode.CLOSING or state.journal_owed
            waiting = "the orders of a closed epoch" if unsettled else ""
        if not waiting:
            return None
        if waiting != before:
            before, moved_at = waiting, time.monotonic()
        elif time.monotonic() - moved_at > patience_s:
            return Difference(shard, "drain", "(is a worker running?)", "nothing waiting", waiting)
        time.sleep(POLL_S)
