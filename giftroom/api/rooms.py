"""Rooms, and their overlays."""

from contextlib import suppress
from typing import Annotated, Self

import msgspec
from msgspec import UNSET, Meta, UnsetType
from redis import RedisError
from rest_framework.request import Request

from giftroom.api.access import server, viewer_or_server
from giftroom.api.answers import Answer, answer, saved
from giftroom.api.base import ApiView, in_control, not_found
from giftroom.api.paging import absolute_url
from giftroom.api.schema import endpoint, path_id
from gifts import audience, editing, models, overlays
from gifts.api_keys import Scope
from gifts.directory import directory
from gifts.inputs import Count, Id, Input, checked_id


class RoomInput(Input, kw_only=True):
    streamer: Id | UnsetType = UNSET
    cohosts: Annotated[list[Id], Meta(max_length=100)] | UnsetType = UNSET
    title: Annotated[str, Meta(max_length=200)] | UnsetType = UNSET
    core: bool | UnsetType = UNSET
    heat: Count | UnsetType | None = UNSET
    paused: bool | UnsetType = UNSET


class Room(msgspec.Struct):
    id: str
    streamer: str
    cohosts: list[str]
    title: str
    core: bool
    heat: int | None
    paused: bool
    paused_by_staff: bool

    @classmethod
    def of(cls, room: models.Room) -> Self:
        by_staff = directory.switchboard.has(room, models.Switch.Kind.PAUSE)
        return cls(
            room.id, room.streamer, room.cohosts, room.title, room.core, room.heat, room.paused,
            by_staff,
        )  # fmt: skip


class LiveRoom(Room):
    """`heat` is the platform's figure, or else `viewers`, which is null while it is unknown."""

    viewers: int | None = None


class OverlayAddress(msgspec.Struct):
    url: str


async def known_room(room_id: str) -> models.Room:
    if room := await directory.room(room_id):
        return room
    raise not_found("room")


class RoomDetail(ApiView):
    @endpoint("get_room", server(Scope.READ), answers={200: LiveRoom}, parameters=[path_id("room")])
    async def get(self, request: Request, room: str) -> Answer:
        """A room, with its viewers and its heat."""
        row = await known_room(room)
        live = LiveRoom.of(row)
        with suppress(RedisError):
            live.viewers = await audience.viewers_in(room)
            live.heat = row.heat_with(live.viewers)
        return answer(live)

    @endpoint(
        "put_room",
        server(Scope.ROOMS),
        body=RoomInput,
        answers={200: Room, 201: Room},
        parameters=[path_id("room")],
    )
    async def put(self, request: Request, room: str) -> Answer:
        """Create or update a room. Omitted fields are kept, and so is a pause by staff."""
        fields = msgspec.to_builtins(self.body(RoomInput))
        row, is_new = await editing.put(models.Room, checked_id(room, "room"), fields)
        return saved(Room.of(row), is_new)


class RoomOverlay(ApiView):
    @endpoint(
        "issue_overlay",
        viewer_or_server(Scope.ROOMS),
        answers={200: OverlayAddress},
        parameters=[path_id("room")],
    )
    async def post(self, request: Request, room: str) -> Answer:
        """A new address of the room's overlay, shown once. The earlier one stops working."""
        await self._expect_streamer_or_server(room)
        return answer(await new_overlay_address(request, room))

    @endpoint(
        "revoke_overlay",
        viewer_or_server(Scope.ROOMS),
        answers={204: None},
        parameters=[path_id("room")],
    )
    async def delete(self, request: Request, room: str) -> Answer:
        """Open overlays go blank within a second."""
        await self._expect_streamer_or_server(room)
        await in_control(lambda: overlays.revoke(room))
        return Answer(204, b"", [])

    async def _expect_streamer_or_server(self, room_id: str) -> None:
        self.expect_self_or_server((await known_room(room_id)).streamer)


async def new_overlay_address(request: Request, room_id: str) -> OverlayAddress:
    origin = absolute_url(request, "/").removesuffix("/")
    return OverlayAddress(origin + await in_control(lambda: overlays.issue(room_id)))
