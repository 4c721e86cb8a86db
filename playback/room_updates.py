"""Keeps the state and the audience of watched rooms current."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress

from gifts.audience import Census
from gifts.directory import directory
from playback.background import in_background
from playback.outlet import CloseCode
from playback.watched_room import WatchedRoom
from wallet.outages import Outage, OutageLog

logger = logging.getLogger(__name__)

TELL_EVERY_S = 0.25
COUNT_EVERY_S = 1.0


class RoomUpdates:
    def __init__(self, rooms: Mapping[str, WatchedRoom]) -> None:
        self._rooms = rooms
        self._recounted: set[str] = set()
        self._stale: set[str] = set()
        self._looking_up: set[str] = set()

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
        told = (directory.revision, directory.switchboard)
        while True:
            await asyncio.sleep(TELL_EVERY_S)
            if (current := (directory.revision, directory.switchboard)) != told:
                told = current
                self._stale.update(self._rooms)
            stale = [self._rooms[room_id] for room_id in self._rooms.keys() & self._stale]
            self._stale = {room.id for room in stale if not self._update(room)}

    def _update(self, room: WatchedRoom) -> bool:
        if row := directory.known(room.id):
            return room.update(row)
        # The directory forgets rooms after an outage, and follows only those that it holds.
        if room.id not in self._looking_up:
            self._looking_up.add(room.id)
            in_background(self._look_up(room))
        room.update(room.row)
        return False

    async def _look_up(self, room: WatchedRoom) -> None:
        try:
            with suppress(Outage):
                if await directory.room(room.id) is None:
                    room.close(CloseCode.NOT_FOUND, "not_found")
        finally:
            self._looking_up.remove(room.id)
