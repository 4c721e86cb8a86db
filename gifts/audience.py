"""How many watch each room, over all processes."""

import secrets
from collections.abc import Collection, Mapping
from typing import Any

from gifts import metrics
from gifts.bus import blocking_bus, bus, script
from wallet.cache.protocol import pack

TOTALS = "giftroom:viewers"
MOST_WATCHED = 200

_Reply = tuple[int, int, list[tuple[bytes, int]]]


class Census:
    """One process's part. It must report every few seconds, or its viewers are struck off."""

    def __init__(self) -> None:
        self._process = secrets.token_hex(8)
        self._reported_at_ms = 0

    async def report(self, watched: Mapping[str, int], changed: Collection[str]) -> dict[str, int]:
        """Pass on the counts of the `changed` rooms, and learn the totals that have changed."""
        reply = await self._run("changes", {room: watched.get(room, 0) for room in changed})
        # The bus has restarted, or took this process for dead.
        reply = reply or await self._run("everything", watched)
        self._reported_at_ms, everyone, totals = reply
        metrics.viewers.set(everyone)
        return {room.decode(): total for room, total in totals}

    async def _run(self, extent: str, counts: Mapping[str, int]) -> _Reply:
        args = (self._process, extent, self._reported_at_ms, pack(list(counts.items())))
        reply: _Reply = await script("census").arun(bus(), [], *args)
        return reply


async def viewers_in(room_id: str) -> int:
    return int(await bus().zscore(TOTALS, room_id) or 0)


def most_watched(*, or_at_least: int) -> dict[str, int]:
    """Viewers by room: of the `MOST_WATCHED`, and of all that have `or_at_least`."""
    count = max(MOST_WATCHED, blocking_bus().zcount(TOTALS, or_at_least, "+inf"))
    totals: Any = blocking_bus().zrevrange(TOTALS, 0, count - 1, withscores=True)
    return {room.decode(): int(viewers) for room, viewers in totals}
