"""How a shard is doing, read from its stores, so that it is true without a worker."""

import msgspec
from redis import RedisError

from wallet.books.shards import read_state
from wallet.cache.epoch import CachedEpoch
from wallet.models import DeadLetter, Mode, ShardState
from wallet.transfers import now_ms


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
            oldest_ms = cache.oldest_sent_ms(after=progress.drained)
        except RedisError:
            vitals.backlog = None
            return vitals
        vitals.backlog = progress.backlog
        vitals.backlog_age_s = max(0, now_ms() - oldest_ms) / 1000 if oldest_ms else 0.0
    return vitals
