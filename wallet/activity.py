"""Which shards have stirred lately, as this worker sees them. Work on the others can rest."""

import threading
import time

from django.conf import settings

QUIET_AFTER_S = 10
# A process that was frozen may have missed a stir, so no work rests for longer.
LONGEST_REST_S = 60
# Some ten seconds of the drain's work.
SWAMPED_FROM_BACKLOG = 100_000

_backlogs: dict[str, int] = {}
_stirred_at: dict[str, float] = {}
_signs: dict[str, object] = {}
_news = {shard: threading.Condition() for shard in settings.SHARDS}


def note(shard: str, signs: object) -> None:
    """The shard has stirred if these differ from the last."""
    if signs != _signs.get(shard):
        _signs[shard] = signs
        stir(shard)


def note_backlog(shard: str, backlog: int) -> None:
    _backlogs[shard] = backlog


def is_swamped(shard: str) -> bool:
    """Work that can catch up later should then leave the CPU to the drain."""
    return _backlogs.get(shard, 0) >= SWAMPED_FROM_BACKLOG


def stir(*shards: str) -> None:
    for shard in shards:
        with _news[shard]:
            _stirred_at[shard] = time.monotonic()
            _news[shard].notify_all()


def stir_all() -> None:
    stir(*settings.WORKER_SHARDS)


def stirred_at(shard: str) -> float:
    return _stirred_at.get(shard, 0)


def is_quiet(shard: str) -> bool:
    """False of a shard that nobody here watches."""
    return shard in _signs and time.monotonic() - stirred_at(shard) > QUIET_AFTER_S


def wait_while_quiet(shard: str, most_s: float) -> None:
    with _news[shard]:
        _news[shard].wait_for(lambda: not is_quiet(shard), most_s)
