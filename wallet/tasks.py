"""The worker's duties on a shard."""

from functools import cache

from celery import shared_task

from wallet import activity
from wallet.books import dead_letters
from wallet.books.shards import read_state
from wallet.cache.epoch import CHUNK, CachedEpoch
from wallet.clock import Schedule
from wallet.models import Mode
from wallet.rebalancing import handover
from wallet.recovery import drain, outbox
from wallet.recovery.steward import Steward

_steward = cache(Steward)


@shared_task
def drain_journal(shard: str) -> bool:
    state = read_state(shard)
    return state.mode == Mode.CACHED and drain.drain_batch(shard, state.epoch) == drain.BATCH


@shared_task
def compensate(shard: str) -> bool:
    """Repeat credits that may not have reached Redis, and release the coins of voided orders."""
    return outbox.compensate(shard) == CHUNK


@shared_task
def retry_dead_letters(shard: str) -> None:
    dead_letters.retry_due(shard)


@shared_task
def tend_epoch(shard: str) -> None:
    state, status = _steward(shard).step()
    activity.note(shard, (state.epoch, state.last_seq, state.map_version))
    activity.note_backlog(shard, status.progress.backlog if status else 0)
    if not status or status.progress.backlog:
        activity.stir(shard)
    if status:
        _steward(shard).strike_off_dead_members(state, status)
    handover.rescue(state)


@shared_task
def expire_wallets(shard: str) -> None:
    state = read_state(shard)
    if state.mode == Mode.CACHED:
        CachedEpoch(shard, state.epoch).expire_idle_wallets()


WATCH: Schedule = [
    (tend_epoch, 0.5),
    (compensate, 0.5),
    (retry_dead_letters, 0.5),
    (expire_wallets, 10),
]
DRAIN: Schedule = [(drain_journal, 1 / 3)]
