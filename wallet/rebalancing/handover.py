"""The states of a move: leaving -> paused -> handed over -> arrived.

Each step is one transaction on one shard. A bucket has no owner between the last two, and
never two.
"""

import logging
import secrets

from wallet.books import carried
from wallet.books.shards import locked, read_state
from wallet.models import Amendment, Arrival, DeadLetter, ShardState
from wallet.rebalancing.copying import entries_between
from wallet.rebalancing.plan import CannotMove, Move
from wallet.transfers import bucket_of, now_ms

logger = logging.getLogger(__name__)

LONGEST_PAUSE_MS = 5000


def begin(move: Move, orders_from_ms: int) -> Arrival:
    with locked(move.source) as state:
        if not state.leaving and set(move.buckets) <= set(state.buckets):
            state.leaving, state.leaving_for = move.buckets, move.target
            state.save()
        if (sorted(state.leaving), state.leaving_for) != (move.buckets, move.target):
            raise CannotMove("Another process is moving these buckets.")
    with locked(move.target) as state:
        if not set(state.buckets).isdisjoint(move.buckets):
            raise CannotMove("Another process has moved these buckets.")
        start = {"orders_from_ms": orders_from_ms, "copied_to": carried.BEFORE_ALL}
        arrival, _ = Arrival.objects.using(move.target).get_or_create(
            source=move.source, is_complete=False, defaults={"buckets": move.buckets, **start}
        )
        if arrival.buckets != move.buckets:
            raise CannotMove(f"{move.target} has part of another move from {move.source}.")
        arrival.mover = secrets.token_hex(8)
        arrival.save()
    return arrival


def pause(move: Move) -> int:
    """Stop serving the leaving buckets. Returns the version of the map that says so."""
    with locked(move.source) as state:
        if sorted(state.leaving) != move.buckets or state.has_handed_over:
            raise CannotMove("Another process has moved these buckets.")
        return _set_pause(state, now_ms() + LONGEST_PAUSE_MS)


def resume(shard: str, map_version: int) -> None:
    """Serve them here again, unless the move has gone on since."""
    with locked(shard) as state:
        if state.map_version == map_version:
            _set_pause(state, 0)


def _set_pause(state: ShardState, until_ms: int) -> int:
    state.paused_until_ms = until_ms
    state.map_version += 1
    state.save()
    return state.map_version


def has_dead_letters(move: Move) -> bool:
    users = DeadLetter.objects.using(move.source).exclude(user="").values_list("user", flat=True)
    return not set(move.buckets).isdisjoint(map(bucket_of, users))


def hand_over(move: Move, arrival: Arrival, map_version: int) -> bool:
    """Give the buckets up, if the pause has lasted and the target has everything."""
    with locked(move.source) as state:
        if (
            state.map_version != map_version
            or entries_between(move, arrival.copied_to, state.last_seq)
            or Amendment.objects.using(move.source).exists()
            or has_dead_letters(move)
        ):
            return False
        state.buckets = sorted(set(state.buckets) - set(move.buckets))
        _set_pause(state, 0)
    return True


def finish(shard: str) -> None:
    """Have the target take what the shard has handed over. Any process may, at any time."""
    source = read_state(shard)
    if not source.has_handed_over:
        return
    with locked(source.leaving_for) as target:
        arrivals = Arrival.objects.using(target.name).filter(source=shard, is_complete=False)
        # By now it may be the next move's, between the same two shards.
        if (arrival := arrivals.first()) and arrival.buckets == sorted(source.leaving):
            arrivals.update(is_complete=True, ticks={})
            target.buckets = sorted({*target.buckets, *arrival.buckets})
            target.map_version += 1
            target.save()
            logger.info("%s: took %s", target.name, arrival)
    with locked(shard) as state:
        if state.has_handed_over and set(state.leaving) == set(source.leaving):
            state.leaving, state.leaving_for = [], ""
            state.save()


def rescue(state: ShardState) -> None:
    """For the worker: users must not wait for a command that has died."""
    if state.has_handed_over:
        finish(state.name)
    elif 0 < state.paused_until_ms < now_ms():
        logger.warning("%s: a move has paused its buckets for too long", state.name)
        resume(state.name, state.map_version)
