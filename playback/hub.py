"""Reads each watched room once per process, and gives all its sockets the same frame."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import msgspec
from redis import RedisError

from gifts import room_log
from gifts.bus import bus
from gifts.room_log import Cursor, News, Page
from playback.frames import build_frame
from wallet.outages import OutageLog

logger = logging.getLogger(__name__)

TICK_S = 0.1
RECONNECT_S = 0.5
BYTES_PER_S = 16_000
BURST_BYTES = 16_000

_encode = msgspec.json.Encoder().encode
_decode_news = msgspec.msgpack.Decoder(News).decode


class Socket(Protocol):
    def deliver(self, frame: str) -> None:
        """Must not wait."""


class WatchedRoom:
    def __init__(self, room_id: str) -> None:
        self.id = room_id
        self.cursor = Cursor()
        self.sockets: set[Socket] = set()
        self.joining = 0
        self._budget_bytes = float(BURST_BYTES)
        self._played_at = time.monotonic()

    def play(self, page: Page) -> None:
        self.cursor = page.end
        if not page.events:
            return
        now = time.monotonic()
        earned = (now - self._played_at) * BYTES_PER_S
        self._budget_bytes, self._played_at = min(self._budget_bytes + earned, BURST_BYTES), now
        frame = _encode(build_frame(page.events, page.end, int(self._budget_bytes)))
        self._budget_bytes = max(self._budget_bytes - len(frame), 0)
        text = frame.decode()
        for socket in self.sockets:
            socket.deliver(text)


class Hub:
    def __init__(self) -> None:
        self._rooms: dict[str, WatchedRoom] = {}
        self._behind: set[str] = set()
        self._news = asyncio.Event()
        self._top_tier_news = asyncio.Event()
        self._reading = asyncio.Lock()

    async def run(self) -> None:
        await asyncio.gather(self._listen(), self._tick())

    async def join(self, room_id: str, socket: Socket, last_seen: Cursor | None) -> Cursor:
        """The socket gets every frame after the cursor that is returned."""
        room = self._rooms.get(room_id) or self._rooms.setdefault(room_id, WatchedRoom(room_id))
        room.joining += 1
        try:
            # The viewer may come from a process that has read further than this one.
            if not room.cursor.epoch or (last_seen and _is_ahead(last_seen, room.cursor)):
                with suppress(RedisError, TimeoutError):
                    await asyncio.wait_for(self._advance([room]), 1)
                self._wake([room_id])
            room.sockets.add(socket)
        finally:
            room.joining -= 1
            self._forget_if_empty(room)
        return room.cursor

    def leave(self, room_id: str, socket: Socket) -> None:
        if room := self._rooms.get(room_id):
            room.sockets.discard(socket)
            self._forget_if_empty(room)

    def _forget_if_empty(self, room: WatchedRoom) -> None:
        if not room.sockets and not room.joining:
            del self._rooms[room.id]

    def _wake(self, room_ids: Sequence[str], *, top_tier: bool = False) -> None:
        if watched := self._rooms.keys() & room_ids:
            self._behind |= watched
            self._news.set()
            if top_tier:
                self._top_tier_news.set()

    async def _listen(self) -> None:
        log = OutageLog(logger, "Listening to the bus")
        while True:
            with log:
                async with bus().pubsub() as subscription:
                    await subscription.subscribe(room_log.NEWS_CHANNEL)
                    while True:
                        message = await subscription.get_message(timeout=5)
                        if message is None:
                            await subscription.ping()
                        elif message["type"] == "message":
                            news = _decode_news(message["data"])
                            self._wake(news.rooms, top_tier=news.top_tier)
                        elif message["type"] == "subscribe":
                            self._wake(list(self._rooms))  # for what came while we were deaf
            await asyncio.sleep(RECONNECT_S)

    async def _tick(self) -> None:
        log = OutageLog(logger, "Reading the room log")
        while True:
            await self._news.wait()
            self._news.clear()
            self._top_tier_news.clear()
            behind, self._behind = list(self._behind), set()
            with log:
                await self._advance([self._rooms[id_] for id_ in behind if id_ in self._rooms])
            if log.failure:
                self._wake(behind)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._top_tier_news.wait(), TICK_S)

    async def _advance(self, rooms: list[WatchedRoom]) -> None:
        async with self._reading:
            while rooms:
                pages = await room_log.read([(room.id, room.cursor) for room in rooms])
                for room, page in zip(rooms, pages, strict=True):
                    room.play(page)
                rooms = [room for room, page in zip(rooms, pages, strict=True) if page.more]


def _is_ahead(cursor: Cursor, other: Cursor) -> bool:
    return cursor.epoch != other.epoch or cursor.count_so_far > other.count_so_far


async def missed_frames(room_id: str, last_seen: Cursor, now: Cursor) -> list[str] | None:
    """The frames between two cursors, or None if the log no longer has all of it."""
    frames = []
    budget_bytes = BURST_BYTES
    while last_seen != now:
        if _is_ahead(last_seen, now):
            return None
        [page] = await room_log.read([(room_id, last_seen)], up_to=now.offset)
        if not page.follows or not page.events:
            return None
        frame = _encode(build_frame(page.events, page.end, budget_bytes))
        budget_bytes -= len(frame)
        frames.append(frame.decode())
        last_seen = page.end
    return frames


hub = Hub()
