"""Keeps watched rooms told of their leaderboards and their battle."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec

from gifts.battles.state import SHOWN, Shown
from gifts.bus import bus
from gifts.directory import directory
from gifts.leaderboards.keys import SPANS, Span
from gifts.leaderboards.reading import Ask, Board, read_boards
from playback.standing_frames import BattleFrame, BoardFrame, Sender, Standing
from playback.watched_room import WatchedRoom
from wallet.days import QUARTER_MS
from wallet.outages import OutageLog
from wallet.transfers import now_ms

logger = logging.getLogger(__name__)

TELL_EVERY_S = 0.4
PLACES = 3
# A frame must fit into what gifts leave of a viewer's allowance.
NAME_LENGTH = 24
ROOMS_PER_READ = 200


class Standings:
    def __init__(
        self, rooms: Mapping[str, WatchedRoom], next_tick_at_s: Callable[[], float]
    ) -> None:
        self._rooms = rooms
        self._next_tick_at_s = next_tick_at_s
        self._stale: set[str] = set()

    def changed(self, room_ids: Iterable[str]) -> None:
        self._stale |= self._rooms.keys() & room_ids

    async def run(self) -> None:
        log, setting = OutageLog(logger, "Reading leaderboards and battles"), None
        while True:
            await asyncio.sleep(TELL_EVERY_S)
            if self._next_tick_at_s() > time.monotonic() + 2 * TELL_EVERY_S:
                continue  # they would wait for it, and a battle's time left would be wrong
            if (current := (now_ms() // QUARTER_MS, directory.policy.score_currency)) != setting:
                setting = current  # a new period may have begun
                self._stale.update(self._rooms)
            stale = [self._rooms[room_id] for room_id in self._rooms.keys() & self._stale]
            due = [room for room in stale if room.may_tell_standings]
            self._stale = {room.id for room in stale} - {room.id for room in due}
            with log:
                for start in range(0, len(due), ROOMS_PER_READ):
                    await self._tell(due[start : start + ROOMS_PER_READ])
            if log.failure:
                self._stale.update(room.id for room in due)

    async def _tell(self, rooms: Sequence[WatchedRoom]) -> None:
        currency = directory.policy.score_currency
        asks = [Ask(room.id, currency, span, PLACES) for room in rooms for span in SPANS]
        boards = iter(await read_boards(asks))
        battles = await bus().hmget(SHOWN, [room.id for room in rooms])
        for room, battle in zip(rooms, battles, strict=True):
            own = {span: next(boards) for span in SPANS}
            frames: list[Standing] = [
                _battle_frame(battle),
                *(_board_frame(s, currency, b) for s, b in own.items() if b),
            ]
            # A battle's end brings no news: it only leaves the hash.
            if not room.tell_standings(frames) or battle or None in own.values():
                self._stale.add(room.id)


def _battle_frame(stored: bytes | str | None) -> BattleFrame:
    if not stored:
        return BattleFrame(None)
    shown = msgspec.json.decode(stored, type=Shown)
    return BattleFrame(shown.battle, shown.titles)


def _board_frame(span: Span, currency: str, board: Board) -> BoardFrame:
    top = [Sender(user, name[:NAME_LENGTH], amount) for user, name, amount in board.places]
    return BoardFrame(span, currency, top)
