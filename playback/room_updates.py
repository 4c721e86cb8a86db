"""Keeps the state and the audience of watched rooms current. An idle room costs nothing."""

import asyncio
import logging
from collections.abc import Mapping

from gifts.audience import Census
from gifts.directory import directory
from playback.watched_room import WatchedRoom
from wallet.outages import OutageLog

logger = logging.getLogger(__name__)

TELL_EVERY_S = 0.25
COUNT_EVERY_S = 1.0


class RoomUpdates:
    def __init__(self, rooms: Mapping[str, WatchedRoom]) -> None:
        self._rooms = rooms
        self._recounted: set[str] = set()
        self._stale: set[str] = set()

    async def run(self) -> None:
        await asyncio.gather(self._count(), self._tell())

    def recount(self, room_id: str) -> None:
        self._recounted.add(room_id)
        self._stale.add(room_id)

    async def _count(self) -> None:
        census, log = Census(), OutageLog(logger, "Counting viewers")
        watched: dict[str, int] = {}
        while True:
            await asyncio.sleep(COUNT_EVERY_S)
            recounted, self._recounted = self._recounted, set()
            for room_id in recounted:
                watched.pop(room_id, None)
                if room := self._rooms.get(room_id):
                    watched[room_id] = len(room.viewers)
            with log:
                totals = await census.report(watched, recounted)
                for room_id in self._rooms.keys() & totals.keys():
                    self._rooms[room_id].viewers_everywhere = totals[room_id]
                    self._stale.add(room_id)
            if log.failure:
                self._recounted |= recounted

    async def _tell(self) -> None:
        revision = directory.revision
        while True:
            await asyncio.sleep(TELL_EVERY_S)
            if revision != directory.revision:
                revision = directory.revision
                self._stale.update(self._rooms)
            stale = [self._rooms[room_id] for room_id in self._rooms.keys() & self._stale]
            self._stale = {
                room.id for room in stale if not room.update(directory.known(room.id) or room.row)
            }
