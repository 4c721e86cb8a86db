"""The life of an epoch: cached -> closing -> direct -> cached under a new one.

Any process may take any step. Each is decided under the shard's lock, so it happens once.
"""

import logging
import secrets
from collections.abc import Mapping

from redis import RedisError

from wallet import metrics
from wallet.books.shards import locked
from wallet.cache.epoch import CachedEpoch, epochs_in_redis
from wallet.models import Member, Mode, ShardState
from wallet.recovery.drain import drain_batch
from wallet.transfers import now_ms

logger = logging.getLogger(__name__)

PROBATION_S = 3
MAX_PROBATION_S = 60
# An epoch that fails this soon doubles the probation, so a sick Redis cannot make a shard flap.
RELAPSE_MS = 10_000


def begin_closing(shard: str, epoch: str, reason: str, *, redis_failed: bool) -> None:
    with locked(shard) as state:
        if (state.mode, state.epoch) != (Mode.CACHED, epoch):
            return
        state.mode = Mode.CLOSING
        state.close_reason = reason[:200]
        state.probation_s = _next_probation_s(state) if redis_failed else 0
        state.save()
    metrics.closed_epochs.labels(shard).inc()
    logger.warning("%s: closing epoch %s: %s", shard, epoch, reason)


def _next_probation_s(state: ShardState) -> int:
    if now_ms() - state.opened_ms >= RELAPSE_MS:
        return PROBATION_S
    return min(max(2 * state.probation_s, PROBATION_S), MAX_PROBATION_S)


def finish_closing(shard: str, epoch: str, silent: Mapping[str, int]) -> None:
    """Go direct, if no member is left but the `silent` ones, still at these heartbeats."""
    try:
        if silent:
            _drain_closed_journal(shard, epoch)
        owed = False
    except RedisError:
        owed = True
    with locked(shard) as state:
        members = Member.objects.using(shard)
        if (state.mode, state.epoch) != (Mode.CLOSING, epoch):
            return
        if any(silent.get(member.id) != member.beats for member in members.all()):
            return
        members.all().delete()
        state.mode = Mode.DIRECT
        state.journal_owed = owed
        state.save()
    logger.warning("%s: direct mode%s", shard, "; the closed journal is owed" if owed else "")


def collect_owed_journal(shard: str, epoch: str) -> None:
    _drain_closed_journal(shard, epoch)
    with locked(shard) as state:
        if state.epoch == epoch:
            state.journal_owed = False
            state.save()


def _drain_closed_journal(shard: str, epoch: str) -> None:
    CachedEpoch(shard, epoch).close()
    while drain_batch(shard, epoch):
        pass


def delete_dead_epochs(shard: str) -> None:
    epochs = epochs_in_redis(shard)
    if not epochs:
        return
    # Under the lock, an epoch that was being opened as we looked has become the current one.
    with locked(shard) as state:
        if state.mode != Mode.DIRECT or state.journal_owed:
            epochs.discard(state.epoch)
    for epoch in epochs:
        CachedEpoch(shard, epoch).delete()


def reopen(shard: str, closed_epoch: str) -> None:
    with locked(shard) as state:
        if (state.mode, state.epoch) != (Mode.DIRECT, closed_epoch):
            return
        if state.is_held_direct or state.journal_owed:
            return
        state.mode = Mode.CACHED
        state.epoch = secrets.token_hex(8)
        state.opened_ms, state.opened_on = now_ms(), state.server_id
        CachedEpoch(shard, state.epoch).open()
        state.save()
    logger.info("%s: opened epoch %s", shard, state.epoch)


def force_direct(shard: str, *, forced: bool) -> None:
    """The stewards act on it at their next step."""
    with locked(shard) as state:
        state.forced_direct = forced
        state.save()


def hold_direct(shard: str, *, until_ms: int, seen_until_ms: int) -> None:
    """Does nothing if another process has set the time since the caller saw it."""
    with locked(shard) as state:
        if state.direct_until_ms == seen_until_ms:
            state.direct_until_ms = until_ms
            state.save()
