"""The ways to watch a room, and who may."""

from typing import NamedTuple

from gifts.models import Room
from gifts.overlays import Overlay
from gifts.room_log import Page
from playback.frames import GiftsFrame
from playback.wire import as_packet


class ViewerSeat:
    def is_allowed_in(self, room: Room) -> bool:
        return True


class FeedSeat(NamedTuple):
    """The streamer is told of every gift in the room, and a co-host of those sent to them."""

    user: str

    def is_allowed_in(self, room: Room) -> bool:
        return self.user == room.streamer or self.user in room.cohosts

    def packet_for(self, page: Page, room: Room) -> bytes:
        events = [event for event in page.events if self.user in (room.streamer, event.to)]
        return as_packet(GiftsFrame(page.end.epoch, page.end.offset, events, []))


Seat = ViewerSeat | Overlay | FeedSeat
