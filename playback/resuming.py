"""What a returning socket has missed.

The log is read in stretches that end at the same places for everyone, so that a crowd which
returns together shares each read and each frame.
"""

import asyncio
from collections.abc import Callable, MutableMapping
from functools import partial
from typing import NamedTuple

from cachetools import TTLCache
from redis import RedisError

from gifts import room_log
from gifts.models import Room
from gifts.room_log import Cursor, Page
from playback.frames import RESERVE_BYTES, build_frame
from playback.pacing import BURST_BYTES
from playback.seats import FeedSeat, Seat
from playback.wire import as_packet

MAX_BYTES = 16_000_000
STRETCH = 50  # entries of the log


class Stretch(NamedTuple):
    packet: bytes
    end: Cursor


# A stretch of a busy room takes megabytes to read, so a crowd takes turns.
_turns = asyncio.Semaphore(4)
_shared: MutableMapping[object, asyncio.Task[Stretch | None]] = TTLCache(1000, ttl=10)


async def missed_packets(
    room: Room, seat: Seat, last_seen: Cursor, now: Cursor
) -> list[bytes] | None:
    """The frames between two cursors, or None if the log no longer has all of it."""
    packets: list[bytes] = []
    while last_seen != now:
        left = now.count_so_far - last_seen.count_so_far
        if last_seen.epoch != now.epoch or left <= 0 or sum(map(len, packets)) > MAX_BYTES:
            return None
        length = min(left, STRETCH - last_seen.count_so_far % STRETCH)
        if isinstance(seat, FeedSeat):
            stretch = await _read(room.id, last_seen, length, partial(seat.packet_for, room=room))
        else:
            # Of a long absence, only the end is worth more than a summary.
            budget_bytes = BURST_BYTES if left - length <= STRETCH else RESERVE_BYTES
            stretch = await _read_for_viewers(room.id, last_seen, length, budget_bytes)
        if stretch is None:
            return None
        packets.append(stretch.packet)
        last_seen = stretch.end
    return packets


async def _read_for_viewers(
    room_id: str, after: Cursor, length: int, budget_bytes: int
) -> Stretch | None:
    def packet_for(page: Page) -> bytes:
        return as_packet(build_frame(page.events, page.end, budget_bytes))

    name = room_id, after, length, budget_bytes
    if (reading := _shared.get(name)) is None:
        reading = _shared[name] = asyncio.create_task(_read(room_id, after, length, packet_for))
    try:
        return await asyncio.shield(reading)
    except RedisError:
        _shared.pop(name, None)
        raise


async def _read(
    room_id: str, after: Cursor, length: int, packet_for: Callable[[Page], bytes]
) -> Stretch | None:
    async with _turns:
        [page] = await room_log.read([(room_id, after)], length)
    return Stretch(packet_for(page), page.end) if page.follows and page.events else None
