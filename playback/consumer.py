"""Admits a socket to a room, and greets it."""

import asyncio
from typing import Any
from urllib.parse import parse_qs

from channels.consumer import get_handler_name
from channels.generic.websocket import AsyncWebsocketConsumer
from redis import RedisError

from gifts import overlays, tokens
from gifts.directory import directory
from gifts.models import Room
from gifts.room_log import Cursor
from gifts.tokens import Viewer
from playback.balances import balances
from playback.conversation import Conversation
from playback.hub import hub
from playback.outlet import CloseCode, Outlet
from playback.resuming import missed_packets
from playback.seats import FeedSeat, Seat, ViewerSeat
from playback.wire import as_packet, wire_in
from wallet.online.deadline import within_deadline
from wallet.refusals import Code, Refusal

SUBPROTOCOL = "giftroom.v1"
RESUME_PATIENCE_S = 5

_CLOSE_CODES = {
    Code.UNAUTHENTICATED: CloseCode.UNAUTHENTICATED,
    Code.FORBIDDEN: CloseCode.FORBIDDEN,
    Code.NOT_FOUND: CloseCode.NOT_FOUND,
}


class RoomConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    viewer: Viewer | None = None
    conversation: Conversation | None = None

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        """The hub delivers, so there is no channel layer to wait for.

        Channels' own loop would also start a task for each message, and queue it on the one
        thread that all sockets share.
        """
        self.scope, self.base_send = scope, send
        while (message := await receive())["type"] != "websocket.disconnect":
            await getattr(self, get_handler_name(message))(message)
        await self.disconnect(message["code"])

    async def connect(self) -> None:
        self.room_id: str = self.scope["url_route"]["kwargs"]["room"]
        self.outlet = Outlet(wire_in(self.scope))
        # A browser sees a close code only once the socket has been accepted.
        await self.accept(SUBPROTOCOL if SUBPROTOCOL in self.scope["subprotocols"] else None)
        try:
            room, seat = await within_deadline(self._admit(), writes=False)
        except Refusal as refusal:
            self.outlet.close(_CLOSE_CODES.get(refusal.code, CloseCode.UNAVAILABLE), refusal.code)
            return
        self.conversation = Conversation(self.outlet, room.id, self.viewer)
        if self.viewer and not self.viewer.watch_only:
            balances.follow(self.viewer.id, self.outlet)
        try:
            async with asyncio.timeout(RESUME_PATIENCE_S):
                await self._greet(room, seat, self.conversation.terms)
        except (RedisError, TimeoutError):
            self.outlet.close(CloseCode.UNAVAILABLE, Code.UNAVAILABLE)

    async def disconnect(self, code: int) -> None:
        self.outlet.discard()
        hub.leave(self.room_id, self.outlet)
        if self.conversation:
            self.conversation.end()
        if self.viewer:
            balances.unfollow(self.viewer.id, self.outlet)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self.conversation and not self.outlet.is_closed:
            self.conversation.hear(text_data or bytes_data or "")

    async def take_seat(self, credential: str) -> Seat:
        if credential.startswith(overlays.KEY_PREFIX):
            return await overlays.overlay_from(credential)
        self.viewer = tokens.viewer_from(credential)
        return ViewerSeat()

    async def _admit(self) -> tuple[Room, Seat]:
        seat = await self.take_seat(self._credential())
        room = await directory.room(self.room_id)
        if room and not seat.is_allowed_in(room):
            await directory.refresh()  # a co-host may have been added a moment ago
            room = await directory.room(self.room_id)
        if room is None:
            raise Refusal(Code.NOT_FOUND, "There is no such room.")
        if not seat.is_allowed_in(room):
            raise Refusal(Code.FORBIDDEN, "This is someone else's.")
        return room, seat

    def _credential(self) -> str:
        for subprotocol in self.scope["subprotocols"]:
            if subprotocol.startswith("bearer."):
                return str(subprotocol.removeprefix("bearer."))
        return tokens.bearer_in(dict(self.scope["headers"]).get(b"authorization", b""))

    async def _greet(self, room: Room, seat: Seat, terms: dict[str, object]) -> None:
        query = parse_qs(self.scope["query_string"].decode("latin-1"))
        asked = Cursor(query.get("epoch", [""])[0], query.get("offset", [""])[0])
        last_seen = asked if asked.is_valid else None
        watched = await hub.join(room, self.outlet, seat, last_seen)
        start, state = watched.cursor, {"room": watched.state, **watched.audience}
        standings = watched.standings
        missed = await missed_packets(room, seat, last_seen, start) if last_seen else None
        # A viewer who is cut off again before the missed frames must resume from the old place.
        place = (start if missed is None else asked)._asdict()
        hello = {"type": "hello", **place, "recovered": missed is not None, **state, **terms}
        self.outlet.open(b"".join([as_packet(hello), *(missed or []), *standings]))


class FeedConsumer(RoomConsumer):
    async def take_seat(self, credential: str) -> Seat:
        self.viewer = tokens.viewer_from(credential)
        return FeedSeat(self.viewer.id)
