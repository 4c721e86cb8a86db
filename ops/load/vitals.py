"""How a shard is doing, read from its stores, so that it is true without a worker."""

from contextlib import suppress

import msgspec
from redis import RedisError

from wallet.books.shards import read_state
from wallet.cache.epoch import CachedEpoch
from wallet.models import DeadLetter, Mode, ShardState
from wallet.transfers import decode_record, now_ms


class Vitals(msgspec.Struct):
    state: ShardState
    dead_letters: int
    backlog: int | None = 0  # None while Redis does not answer
    backlog_age_s: float = 0.0


def vitals_of(shard: str) -> Vitals:
    state = read_state(shard)
    vitals = Vitals(state, DeadLetter.objects.using(shard).count())
    if state.mode == Mode.CACHED:
        cache = CachedEpoch(shard, state.epoch)
        try:
            progress = cache.progress()
            oldest = cache.read_journal(after=progress.drained, limit=1)
        except RedisError:
            vitals.backlog = None
            return vitals
        vitals.backlog = progress.backlog
        with suppress(IndexError, msgspec.DecodeError):
            vitals.backlog_age_s = max(0, now_ms() - decode_record(oldest[0].record).at_ms) / 1000
    return vitals
