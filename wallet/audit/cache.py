"""Checks cached wallets against MySQL, and repairs one by having it loaded afresh."""

import time
from collections.abc import Iterator, Sequence

from wallet.audit.findings import Coverage, Difference, Progress
from wallet.books.shards import read_state, snapshot
from wallet.books.terms import read_terms
from wallet.books.wallets import read_totals
from wallet.cache.epoch import CHUNK, CachedEpoch
from wallet.models import Mode, OutboxItem
from wallet.outages import Fenced
from wallet.transfers import Totals

REVISITS = 5
REVISIT_AFTER_S = 0.4
MAX_REVISITED = 100_000


def check_cache(
    shard: str, coverage: Coverage, progress: Progress, *, repair: bool
) -> Iterator[Difference]:
    state = read_state(shard)
    if state.mode != Mode.CACHED:
        return
    cache = CachedEpoch(shard, state.epoch)
    chunks = cache.users()
    try:
        for visit in range(REVISITS + 1):
            busy: list[str] = []
            for users in chunks:
                differences, still_busy = _compare(cache, users, coverage, repair=repair)
                room = MAX_REVISITED - len(busy) if visit < REVISITS else 0
                busy += still_busy[:room]
                coverage.busy_wallets += len(still_busy[room:])
                yield from differences
                progress(f"{shard}: compared {coverage.cached_wallets:,} cached wallets")
            if not busy:
                return
            time.sleep(REVISIT_AFTER_S)
            chunks = iter([busy[start : start + CHUNK] for start in range(0, len(busy), CHUNK)])
    except Fenced:
        progress(f"{shard}: the epoch ended, and its cache with it")


def _compare(
    cache: CachedEpoch, users: Sequence[str], coverage: Coverage, *, repair: bool
) -> tuple[list[Difference], list[str]]:
    """The differences, and the users who were not at rest.

    The stores must agree only on a wallet that had nothing undrained, nothing in the outbox,
    and the same contents before and after MySQL was read.
    """
    shard = cache.keys.shard
    before = cache.read(users)
    with snapshot(shard):
        state = read_state(shard)
        booked, terms = read_totals(shard, users), read_terms(shard, users)
        outbox = OutboxItem.objects.using(shard).filter(user__in=users)
        undelivered = set(outbox.values_list("user", flat=True))
    if (state.mode, state.epoch) != (Mode.CACHED, cache.keys.epoch):
        raise Fenced(f"{shard} has left the epoch.")
    differences, busy = [], []
    for user, wallet, after in zip(users, before, cache.read(users), strict=True):
        if wallet.undrained or wallet != after or (wallet.loaded and user in undelivered):
            busy.append(user)
        elif wallet.loaded:
            coverage.cached_wallets += 1
            should, does = (
                (booked[user], terms[user].version, terms[user].bar.value),
                (wallet.totals, wallet.terms_version, wallet.bar),
            )
            if should != does:
                expected, found = _describe(*should), _describe(*does)
                differences.append(Difference(shard, "cache", user, expected, found, repair))
    if repair and differences:
        cache.invalidate([difference.subject for difference in differences])
    return differences, busy


def _describe(totals: dict[str, Totals], terms_version: int, bar: str) -> str:
    parts = [
        f"{t.balance} {currency} (credited {t.credited}, spent {t.spent})"
        for currency, t in sorted(totals.items())
    ]
    if terms_version:
        parts.append(f"terms of {terms_version} {bar}".strip())
    return "; ".join(parts) or "nothing"
