"""What a returning socket has missed."""

import asyncio

from gifts import room_log
from gifts.models import Room
from gifts.room_log import Cursor, Page
from playback.frames import RESERVE_BYTES, as_text, build_frame
from playback.pacing import BURST_BYTES
from playback.seats import FeedSeat, Seat

MAX_CHARACTERS = 16_000_000

# A page of a busy room takes megabytes, so a crowd reads them in turn.
_turns = asyncio.Semaphore(4)


async def missed_frames(room: Room, seat: Seat, last_seen: Cursor, now: Cursor) -> list[str] | None:
    """The frames between two cursors, or None if the log no longer has all of it."""
    frames: list[str] = []
    while last_seen != now:
        if last_seen.is_ahead_of(now) or sum(map(len, frames)) > MAX_CHARACTERS:
            return None
        async with _turns:
            [page] = await room_log.read([(room.id, last_seen)], up_to=now.offset)
        if not page.follows or not page.events:
            return None
        frames.append(_frame_for(page, room, seat))
        last_seen = page.end
    return frames


def _frame_for(page: Page, room: Room, seat: Seat) -> str:
    if isinstance(seat, FeedSeat):
        return seat.frame_for(page, room)
    # Of a long absence, only the last page is worth more than a summary.
    budget_bytes = RESERVE_BYTES if page.more else BURST_BYTES
    return as_text(build_frame(page.events, page.end, budget_bytes))
