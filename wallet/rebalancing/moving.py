"""One move, from start to end. After a crash, run it again."""

import time
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from redis import RedisError

from wallet.books.shards import read_state
from wallet.cache.epoch import CachedEpoch
from wallet.models import Arrival, Member, Mode
from wallet.outages import Fenced
from wallet.rebalancing import copying, handover
from wallet.rebalancing.copying import CHUNK, CLAIMS, RESTRICTIONS, WALLETS
from wallet.rebalancing.plan import CannotMove, Move
from wallet.recovery.drain import BATCH, drain_batch

ATTEMPTS = 5
RETRY_AFTER_S = 2
# Web processes learn of a pause in this time. The gate would hold up one that has not, and with
# it the users who stay.
NOTICE_S = 0.35

Progress = Callable[[str], None]


def carry_out(move: Move, orders_from_ms: int, progress: Progress) -> float:
    """Returns the seconds for which its users waited."""
    state = read_state(move.source)
    if state.has_handed_over:
        handover.finish(move.source)
        return 0
    if state.paused_until_ms:
        handover.resume(move.source, state.map_version)
    _expect_known(move)
    arrival = handover.begin(move, orders_from_ms)
    _copy_everything(move, arrival, progress)
    for _ in range(ATTEMPTS):
        _expect_known(move)
        _close_in(move, arrival, progress)
        paused_at = time.monotonic()
        if not handover.has_dead_letters(move) and _try_handover(move, arrival):
            return time.monotonic() - paused_at
        time.sleep(RETRY_AFTER_S)
    if handover.has_dead_letters(move):
        raise CannotMove(f"Moving users have dead letters on {move.source}. Settle them first.")
    raise CannotMove(f"{move.source} did not come to rest. See `giftroom shards`, and try again.")


def _expect_known(move: Move) -> None:
    if all(read_state(shard).mode != Mode.CACHED for shard in settings.SHARDS):
        raise CannotMove("Every shard is in direct mode, in which no web process can be checked.")
    unaware = Member.objects.filter(shards_known__lte=settings.SHARDS.index(move.target))
    if any(unaware.using(shard).exists() for shard in settings.SHARDS):
        raise CannotMove(
            f"A web process does not know {move.target}. Restart each with the new "
            "GIFTROOM_SHARD_URLS first."
        )


def _copy_everything(move: Move, arrival: Arrival, progress: Progress) -> None:
    """The tables are read after the entries, so a later entry shows whose wallet has changed."""
    last_seq = read_state(move.source).last_seq
    while arrival.copied_to < last_seq:
        copying.copy_next_entries(move, arrival, last_seq)
        progress(f"{move}: read {max(arrival.copied_to, 0):,} of {last_seq:,} entries")
    for table in (WALLETS, RESTRICTIONS, CLAIMS):
        count = 0
        for keys in table.keys(move.source):
            count += copying.copy_rows(move, arrival, table, keys)
            progress(f"{move}: copied {count:,} {table.model._meta.verbose_name_plural}")


def _catch_up(move: Move, arrival: Arrival) -> int:
    """Copy what has changed up to now, and return how many changes that were."""
    last_seq, changes = read_state(move.source).last_seq, 0
    while arrival.copied_to < last_seq:
        users = copying.copy_next_entries(move, arrival, last_seq)
        copying.copy_rows(move, arrival, WALLETS, users)
        changes += len(users)
    while (amendments := copying.copy_amendments(move, arrival)) == CHUNK:
        changes += amendments
    return changes + amendments


def _close_in(move: Move, arrival: Arrival, progress: Progress) -> None:
    """Until what is left, in the journal too, fits into a short pause."""
    with suppress(Fenced, RedisError):
        while _drain_if_far_behind(move.source):
            progress(f"{move}: draining the journal")
    while (changes := _catch_up(move, arrival)) > CHUNK:
        progress(f"{move}: copied {changes:,} later changes")


def _drain_if_far_behind(shard: str) -> bool:
    state = read_state(shard)
    if state.mode != Mode.CACHED or CachedEpoch(shard, state.epoch).progress().backlog <= 5 * BATCH:
        return False
    drain_batch(shard, state.epoch)
    return True


def _try_handover(move: Move, arrival: Arrival) -> bool:
    version = handover.pause(move)
    try:
        time.sleep(NOTICE_S)
        if not _settle_journal(move.source, version):
            return False
        _catch_up(move, arrival)
        if not handover.hand_over(move, arrival, version):
            return False
    finally:
        handover.resume(move.source, version)
    handover.finish(move.source)
    return True


def _settle_journal(shard: str, map_version: int) -> bool:
    """Whether every order that was accepted under an older map is booked, and no more can be."""
    state = read_state(shard)
    if state.mode != Mode.CACHED:
        return state.mode == Mode.DIRECT and not state.journal_owed
    cache = CachedEpoch(shard, state.epoch)
    with suppress(Fenced, RedisError):
        head = cache.demand_map(map_version).head
        while cache.progress().drained < head and drain_batch(shard, state.epoch):
            pass
        status = cache.status()
        return status.is_open and status.progress.drained >= head
    return False
