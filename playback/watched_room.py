"""A room that has sockets in this process."""

import time
from collections.abc import Iterable

import msgspec

from gifts.directory import directory
from gifts.models import Level, Room, Switch
from gifts.room_log import Cursor, Page
from gifts.switchboard import Pause
from playback.fan_out import Block, FanOut, blocks_of
from playback.outlet import CloseCode, Outlet
from playback.pacing import Pacer
from playback.seats import FeedSeat, Seat, ViewerSeat
from playback.standing_frames import Standing
from playback.wire import as_packet

# In a full room the count changes all the time, and telling everyone is not worth much.
COUNTS_TOLD_PER_S = 250
STANDINGS_TOLD_PER_S = 5000


class RoomState(msgspec.Struct):
    id: str
    title: str
    streamer: str
    paused: bool
    paused_by: Pause | None
    reduced_effects: bool
    level: Level
    catalogue_version: str
    most_per_send: int
    sends_per_minute: int

    @classmethod
    def of(cls, room: Room) -> "RoomState":
        switchboard = directory.switchboard
        pause = switchboard.pause_of(room, directory.policy)
        return cls(
            id=room.id,
            title=room.title,
            streamer=room.streamer,
            paused=pause is not None,
            paused_by=pause,
            reduced_effects=switchboard.has(room, Switch.Kind.REDUCE_EFFECTS),
            level=switchboard.level,
            catalogue_version=str(directory.catalogue_revision),
            most_per_send=directory.policy.most_per_send,
            sends_per_minute=directory.policy.sends_per_user_minute,
        )


class WatchedRoom:
    def __init__(self, row: Room, fan_out: FanOut) -> None:
        self.id = row.id
        self.row = row
        self.state = RoomState.of(row)
        self.cursor = Cursor()
        self.pacer = Pacer()
        self.joining = 0
        self.viewers: set[Outlet] = set()
        self.viewers_everywhere = 0
        self._fan_out = fan_out
        self._blocks: list[Block] = []  # the viewers, until one comes or goes
        self._others: dict[Outlet, Seat] = {}
        self._told_audience = self.audience
        self._may_tell_audience_at_s = 0.0
        self._standings: dict[str, Standing] = {}
        self._may_tell_standings_at_s = 0.0

    @property
    def is_empty(self) -> bool:
        return not (self.viewers or self._others or self.joining)

    @property
    def audience(self) -> dict[str, int]:
        viewers = max(self.viewers_everywhere, len(self.viewers))
        return {"viewers": viewers, "heat": self.row.heat_with(viewers)}

    def lags_behind(self, last_seen: Cursor | None) -> bool:
        """A viewer may come from a process that has read further than this one."""
        return not self.cursor.epoch or bool(last_seen and last_seen.is_ahead_of(self.cursor))

    def add(self, outlet: Outlet, seat: Seat) -> None:
        if isinstance(seat, ViewerSeat):
            self.viewers.add(outlet)
            self._blocks = []
        else:
            self._others[outlet] = seat

    def remove(self, outlet: Outlet) -> None:
        self.viewers.discard(outlet)
        self._blocks = []
        self._others.pop(outlet, None)

    def close(self, code: CloseCode, reason: str) -> None:
        for outlet in (*self.viewers, *self._others):
            outlet.close(code, reason)

    def play(self, page: Page) -> None:
        self.cursor = page.end
        if not page.events:
            return
        packet = self.pacer.packet_for(page, len(self.viewers), time.monotonic())
        self._tell_viewers(packet)
        for outlet, seat in self._others.items():
            own = seat.packet_for(page, self.row) if isinstance(seat, FeedSeat) else packet
            outlet.deliver(own)

    def update(self, row: Room) -> bool:
        """Tell the sockets what has changed. False if some of it has to wait."""
        self.row = row
        for outlet, seat in self._others.items():
            if not seat.is_allowed_in(row):
                outlet.close(CloseCode.FORBIDDEN, "no longer allowed")
        state, audience, now_s = RoomState.of(row), self.audience, time.monotonic()
        if state != self.state and self._tell({"type": "room", "room": state}):
            self.state = state
        audience_is_due = audience != self._told_audience and now_s >= self._may_tell_audience_at_s
        if audience_is_due and self._tell({"type": "audience", **audience}):
            self._told_audience = audience
            self._may_tell_audience_at_s = now_s + max(1, len(self.viewers) / COUNTS_TOLD_PER_S)
        return state == self.state and audience == self._told_audience

    @property
    def standings(self) -> list[bytes]:
        """For a newcomer."""
        return [
            as_packet(frame.as_of_now()) for frame in self._standings.values() if not frame.is_empty
        ]

    @property
    def may_tell_standings(self) -> bool:
        return time.monotonic() >= self._may_tell_standings_at_s

    def tell_standings(self, frames: Iterable[Standing]) -> bool:
        """Tell those that are news, the longest untold first. False if some have to wait."""
        news = {f.topic: f for f in frames if f != self._standings.setdefault(f.topic, f.emptied())}
        if news:
            pause_s = max(0.75, len(self.viewers) / STANDINGS_TOLD_PER_S)
            self._may_tell_standings_at_s = time.monotonic() + pause_s
        for topic in [topic for topic in self._standings if topic in news]:
            if not self._tell(news[topic].as_of_now()):
                return False
            del self._standings[topic]
            self._standings[topic] = news[topic]
        return True

    def _tell(self, frame: object) -> bool:
        packet = as_packet(frame)
        if admitted := self.pacer.admits(packet, time.monotonic()):
            self._tell_viewers(packet)
            for outlet in self._others:
                outlet.deliver(packet)
        return admitted

    def _tell_viewers(self, packet: bytes) -> None:
        """Those of this moment: whoever joins before it is written starts after it."""
        self._blocks = self._blocks or blocks_of(self.viewers)
        self._fan_out.hold(self._blocks, packet)
