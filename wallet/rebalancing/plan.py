"""Which buckets go where next. It follows from the shards alone, so there is no plan to lose."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from wallet.books.shards import states_at_one_moment
from wallet.models import Arrival
from wallet.transfers import BUCKETS


class CannotMove(Exception):
    """Its message tells the operator what to do."""


class Move(NamedTuple):
    source: str
    target: str
    buckets: list[int]

    def __str__(self) -> str:
        return f"{len(self.buckets)} buckets from {self.source} to {self.target}"


def remaining_moves(retiring: Collection[str] = ()) -> list[Move]:
    """Those that were interrupted come first."""
    states = states_at_one_moment()
    held = {state.name: set(state.buckets) for state in states}
    begun = [Move(s.name, s.leaving_for, sorted(s.leaving)) for s in states if s.leaving]
    if unknown := {move.target for move in begun} - held.keys():
        raise CannotMove(f"Buckets are moving to {min(unknown)}. Add it to GIFTROOM_SHARD_URLS.")
    former: dict[str, set[int]] = defaultdict(set)
    for shard in held:
        for source, buckets in Arrival.objects.using(shard).values_list("source", "buckets"):
            former[source].update(buckets)
    for move in begun:
        _play(move, held, former)
    if sorted(bucket for buckets in held.values() for bucket in buckets) != list(range(BUCKETS)):
        raise CannotMove("Not every bucket has one shard. Run `giftroom audit`.")
    return [*begun, *even_out(held, former, retiring)]


def even_out(
    held: dict[str, set[int]], former: dict[str, set[int]], retiring: Collection[str]
) -> Iterator[Move]:
    """A bucket never returns to a shard that has its older entries. An emptied shard stays so."""
    staying = [s for s in held if s not in retiring and (held[s] or not former[s])]
    if not staying:
        raise CannotMove("No shard would be left. Add one first.")
    share, spare = divmod(BUCKETS, len(staying))
    fullest_first = sorted(staying, key=lambda shard: -len(held[shard]))
    due = {shard: share + (place < spare) for place, shard in enumerate(fullest_first)}
    while move := next(_possible_moves(held, former, due), None):
        _play(move, held, former)
        yield move
    if stuck := [shard for shard in retiring if held[shard]]:
        raise CannotMove(f"Some buckets of {stuck[0]} have no shard to go to. Add one first.")


def _possible_moves(
    held: Mapping[str, set[int]], former: Mapping[str, set[int]], due: Mapping[str, int]
) -> Iterator[Move]:
    surplus = {shard: len(buckets) - due.get(shard, 0) for shard, buckets in held.items()}
    targets = [shard for shard in held if surplus[shard] < 0]
    for source in (shard for shard in held if surplus[shard] > 0):
        for target in targets:
            count = min(surplus[source], -surplus[target])
            if buckets := sorted(held[source] - former[target])[-count:]:
                yield Move(source, target, buckets)


def _play(move: Move, held: dict[str, set[int]], former: dict[str, set[int]]) -> None:
    held[move.source].difference_update(move.buckets)
    former[move.source].update(move.buckets)
    held[move.target].update(move.buckets)
