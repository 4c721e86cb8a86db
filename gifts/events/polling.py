"""The events of all sources behind one cursor."""

import asyncio
import re
from collections.abc import Collection
from typing import NamedTuple

from gifts.events.shapes import AnyEvent
from gifts.events.sources import Reading, all_sources, read_on
from gifts.inputs import invalid
from wallet.books.feed import Position
from wallet.outages import is_outage

PATIENCE_S = 1.2
CURSOR_PATTERN = r"^[0-9a-f]{1,15}-[0-9a-f]{1,15}(\.[0-9a-f]{1,15}-[0-9a-f]{1,15})*$"


class Poll(NamedTuple):
    events: list[AnyEvent]
    cursor: str
    has_more: bool
    down: list[str]


def cursor_at(at_ms: int) -> str:
    return _encode([Position(0, at_ms)] * len(all_sources()))


def _encode(positions: list[Position]) -> str:
    return ".".join(f"{seq:x}-{booked_ms:x}" for seq, booked_ms in positions)


def _decode(cursor: str) -> list[Position]:
    if not re.fullmatch(CURSOR_PATTERN, cursor):
        raise invalid("`cursor` must come from an earlier answer.", "cursor")
    positions = [Position(*(int(n, 16) for n in part.split("-"))) for part in cursor.split(".")]
    # A shard that was added since is read from its start. One that is unknown here keeps its place.
    return positions + [Position()] * (len(all_sources()) - len(positions))


async def poll(cursor: str, limit: int, types: Collection[str]) -> Poll:
    """A source that is down keeps its place in the cursor, and holds up no other."""
    sources, positions = all_sources(), _decode(cursor)
    most = max(1, limit // len(sources))

    async def read(source: str, position: Position) -> Reading | None:
        try:
            return await asyncio.wait_for(read_on(source, position, types, most=most), PATIENCE_S)
        except Exception as error:
            if is_outage(error):
                return None
            raise

    readings = await asyncio.gather(*map(read, sources, positions))
    events: list[AnyEvent] = []
    has_more = False
    for index, reading in enumerate(readings):
        if reading and len(events) + len(reading.events) <= limit:
            events += reading.events
            positions[index] = reading.end
            has_more |= reading.has_more
        elif reading:
            has_more = True
    down = [source for source, reading in zip(sources, readings, strict=True) if not reading]
    return Poll(events, _encode(positions), has_more, down)
