"""Which rooms are hottest, and so are spared by heavy degradation."""

from collections.abc import Mapping

from redis import RedisError

from gifts import audience
from gifts.models import Policy, Room, SparedRooms
from wallet.transfers import now_ms

ALWAYS_SPARED = 10
# While rooms are being paused, one that cools down has this long, so that none flickers.
GRACE_MS = 60_000


def ranking(viewers: Mapping[str, int], *, supplied: int) -> dict[str, int]:
    """Heat by room, hottest first: of the watched rooms, and the platform's `supplied` hottest."""
    rooms = Room.objects.only("heat")
    known = (*rooms.filter(id__in=viewers), *rooms.filter(heat__gt=0).order_by("-heat")[:supplied])
    heats = {room.id: room.heat_with(viewers.get(room.id, 0)) for room in known}
    return {room: heat for room, heat in sorted(heats.items(), key=_hottest_first) if heat}


def _hottest_first(item: tuple[str, int]) -> tuple[int, str]:
    return -item[1], item[0]


def spare_hottest(*, with_grace: bool) -> None:
    heat_from = Policy.objects.get().spared_heat_from
    spared, now = SparedRooms.objects.get(), now_ms()
    try:
        viewers = audience.most_watched(or_at_least=heat_from)
        kept = {room: ms for room, ms in spared.until_ms.items() if with_grace and ms > now}
    except RedisError:
        viewers, kept = {}, spared.until_ms
    heats = ranking(viewers, supplied=ALWAYS_SPARED).items()
    hot = [
        room for rank, (room, heat) in enumerate(heats) if rank < ALWAYS_SPARED or heat >= heat_from
    ]
    until_ms = kept | dict.fromkeys(hot, now + GRACE_MS)
    if until_ms.keys() != spared.until_ms.keys():
        spared.until_ms = until_ms
        spared.save()
    elif with_grace:
        # Processes read only the names, so they need not hear of this.
        SparedRooms.objects.filter(revision=spared.revision).update(until_ms=until_ms)
