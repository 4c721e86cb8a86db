"""Reads each watched room once per process, and gives all its sockets the same frame."""

import asyncio
import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from typing import Any

import msgspec
from redis import RedisError
from redis.asyncio.client import PubSub

from gifts import room_log
from gifts.bus import NEWS_CHANNEL, News, bus
from gifts.models import Room
from gifts.room_log import Cursor
from playback.balances import balances
from playback.fan_out import LONGEST_REST_S, FanOut
from playback.outlet import Outlet
from playback.room_updates import RoomUpdates
from playback.seats import Seat
from playback.standings import Standings
from playback.watched_room import WatchedRoom
from wallet.online.batching import Batcher
from wallet.outages import OutageLog

logger = logging.getLogger(__name__)

TICK_S = 0.1
# Top-tier gifts do not wait for a tick, but a flood of them shares frames.
SHORTEST_TICK_S = 0.02
JOIN_PATIENCE_S = 1
RECONNECT_S = 0.5
SILENCE_S = 2

_decode_news = msgspec.msgpack.Decoder(News).decode


async def _next_message(subscription: PubSub) -> Mapping[str, Any]:
    """A primary that froze and was replaced never hangs up, so silence is put to the test."""
    message: Mapping[str, Any] | None = await subscription.get_message(timeout=SILENCE_S)
    if message is None:
        await subscription.ping()
        message = await subscription.get_message(timeout=SILENCE_S)
    if message is None:
        raise TimeoutError("The bus does not answer.")
    return message


class Hub:
    def __init__(self) -> None:
        self._rooms: dict[str, WatchedRoom] = {}
        self._updates = RoomUpdates(self._rooms)
        self._standings = Standings(self._rooms, lambda: self._tick_at_s)
        self._behind: set[str] = set()
        self._urgent: set[str] = set()
        self._news = asyncio.Event()
        self._urgent_news = asyncio.Event()
        self._reading = asyncio.Lock()
        self._fan_out = FanOut(self._news.set)
        self._ticked_at_s = 0.0
        self._catch_up_to = Batcher(self._catch_up).submit

    async def run(self) -> None:
        await asyncio.gather(
            self._listen(), self._tick(), self._updates.run(), self._standings.run()
        )

    async def join(
        self, row: Room, outlet: Outlet, seat: Seat, last_seen: Cursor | None
    ) -> WatchedRoom:
        """The outlet gets every frame after the room's cursor as it is on return."""
        if row.id not in self._rooms:
            self._rooms[row.id] = WatchedRoom(row, self._fan_out)
            self._standings.changed([row.id])
        room = self._rooms[row.id]
        room.joining += 1
        try:
            if room.lags_behind(last_seen):
                self._wake([room.id])
                # Without the bus a newcomer may still come in, but a resume would lose its place.
                with nullcontext() if last_seen else suppress(RedisError, TimeoutError):
                    await asyncio.wait_for(self._catch_up_to((room, last_seen)), JOIN_PATIENCE_S)
            room.add(outlet, seat)
        finally:
            room.joining -= 1
            self._recount(room)
        return room

    def leave(self, room_id: str, outlet: Outlet) -> None:
        if room := self._rooms.get(room_id):
            room.remove(outlet)
            self._recount(room)

    def _recount(self, room: WatchedRoom) -> None:
        self._updates.recount(room.id)
        if room.is_empty:
            del self._rooms[room.id]

    async def _catch_up(self, joins: list[tuple[WatchedRoom, Cursor | None]]) -> list[None]:
        """The next tick usually does it. If not, a crowd that joins shares one read."""
        if all(room.cursor.epoch for room, _ in joins):
            await asyncio.sleep(TICK_S)
        async with self._reading:
            await self._advance(list({room for room, seen in joins if room.lags_behind(seen)}))
        return [None] * len(joins)

    def _wake(self, room_ids: Iterable[str], urgent_ids: Iterable[str] = ()) -> None:
        if watched := self._rooms.keys() & room_ids:
            self._behind |= watched
            self._news.set()
        if urgent := self._rooms.keys() & urgent_ids:
            self._urgent |= urgent
            self._urgent_news.set()

    async def _listen(self) -> None:
        log = OutageLog(logger, "Listening to the bus")
        while True:
            with log:
                async with bus().pubsub() as subscription:
                    await subscription.subscribe(NEWS_CHANNEL)
                    while True:
                        self._hear(await _next_message(subscription))
            await asyncio.sleep(RECONNECT_S)

    def _hear(self, message: Mapping[str, Any]) -> None:
        if message["type"] == "message":
            news = _decode_news(message["data"])
            self._wake(news.rooms, news.top_tier_rooms)
            balances.changed(news.wallets)
            self._standings.changed(news.boards)
        elif message["type"] == "subscribe":
            self._wake(list(self._rooms))  # for what came while we were deaf
            self._standings.changed(self._rooms)

    async def _tick(self) -> None:
        log = OutageLog(logger, "Reading the room log")
        while True:
            await self._news.wait()
            started_s, is_urgent = time.monotonic(), bool(self._urgent)
            if is_tick := started_s >= self._tick_at_s:
                self._ticked_at_s = started_s
            if is_tick or is_urgent:
                due = self._take_due(is_tick)
                with log:
                    async with self._reading:
                        await self._advance(due)
                if log.failure:
                    self._wake([room.id for room in due])
                self._fan_out.release()
                if not self._behind:
                    self._news.clear()
            if is_urgent:
                await asyncio.sleep(SHORTEST_TICK_S)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._urgent_news.wait(), self._tick_at_s - time.monotonic())

    @property
    def _tick_at_s(self) -> float:
        rest_s = self._fan_out.rested_at_s - self._ticked_at_s
        return self._ticked_at_s + min(max(TICK_S, rest_s), LONGEST_REST_S)

    def _take_due(self, is_tick: bool) -> list[WatchedRoom]:
        now_s = time.monotonic()
        self._behind = self._rooms.keys() & self._behind
        due = self._behind & self._urgent
        if is_tick:
            due |= {id_ for id_ in self._behind if self._rooms[id_].pacer.next_frame_at_s <= now_s}
        self._behind -= due
        self._urgent.clear()
        self._urgent_news.clear()
        return [self._rooms[id_] for id_ in due]

    async def _advance(self, rooms: list[WatchedRoom]) -> None:
        """Expects the lock `_reading`."""
        while rooms:
            pages = await room_log.read([(room.id, room.cursor) for room in rooms])
            for room, page in zip(rooms, pages, strict=True):
                room.play(page)
            rooms = [room for room, page in zip(rooms, pages, strict=True) if page.more]
            self._fan_out.release()


hub = Hub()
