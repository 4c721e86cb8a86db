"""Gifts and rooms."""

from hashlib import sha256
from http import HTTPStatus
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from django.utils.http import parse_etags
from msgspec import UNSET, Meta, UnsetType
from rest_framework.request import Request

from giftroom.api.access import server, viewer_or_server
from giftroom.api.answers import JSON, Answer, answer, encode
from giftroom.api.base import ApiView
from giftroom.api.paging import Page
from giftroom.api.schema import endpoint, path_id
from gifts import editing, models
from gifts.api_keys import Scope
from gifts.directory import directory
from gifts.inputs import DEFAULT_CURRENCY, Count, CurrencyCode, Id, Input, checked_id
from wallet.transfers import MAX_AMOUNT

Url = Annotated[str, Meta(pattern=r"^(https?:/)?/[!-~]*$(?!\n)", max_length=500)]


class Effect(Input):
    url: Url
    format: Literal["svga", "lottie", "vap"]
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$", max_length=64)]
    duration_ms: Annotated[int, Meta(ge=1, le=600_000)]


class GiftInput(Input, kw_only=True):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    price: Annotated[int, Meta(ge=1, le=MAX_AMOUNT)]
    lane: Literal["fullscreen", "banner", "combo"]
    currency: CurrencyCode = DEFAULT_CURRENCY
    active: bool = True
    icon_url: Url | UnsetType | None = UNSET
    effect: Effect | UnsetType | None = UNSET


class Gift(msgspec.Struct):
    id: str
    name: str
    price: int
    currency: str
    lane: str
    tier: str
    active: bool
    icon_url: str | None
    effect: Effect | None

    @classmethod
    def of(cls, gift: models.Gift) -> "Gift":
        return cls(
            id=gift.id,
            name=gift.name,
            price=gift.price,
            currency=gift.currency,
            lane=gift.lane,
            tier=directory.currency(gift.currency).tier_of(gift.price),
            active=gift.active,
            icon_url=gift.icon_url or None,
            effect=Effect(**gift.effect) if gift.effect else None,
        )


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


class GiftList(ApiView):
    # The catalogue that was last encoded, with its body and ETag.
    _encoded: ClassVar[tuple[object, bytes, str]] = (None, b"", "")

    @endpoint("list_gifts", viewer_or_server(), answers={200: Page[Gift], 304: None})
    async def get(self, request: Request) -> Answer:
        """The gifts on sale, cheapest first. Send the ETag back in `If-None-Match`."""
        if not directory.catalogue_loaded:
            await directory.refresh()
        if self._encoded[0] is not directory.gifts:
            body = encode(Page([Gift.of(g) for g in directory.gifts.values() if g.active], None))
            GiftList._encoded = (directory.gifts, body, f'"{sha256(body).hexdigest()[:32]}"')
        _, body, etag = self._encoded
        known = {tag.removeprefix("W/") for tag in parse_etags(self.header(b"if-none-match"))}
        if etag in known:
            return Answer(HTTPStatus.NOT_MODIFIED, b"", [(b"etag", etag.encode())])
        return Answer(HTTPStatus.OK, body, [JSON, (b"etag", etag.encode())])


class GiftDetail(ApiView):
    @endpoint(
        "put_gift",
        server(Scope.CATALOGUE),
        body=GiftInput,
        answers={200: Gift, 201: Gift},
        parameters=[path_id("gift")],
    )
    async def put(self, request: Request, gift: str) -> Answer:
        """Create or replace a gift. An omitted `icon_url` or `effect` is kept."""
        fields: dict[str, Any] = msgspec.to_builtins(self.body(GiftInput))
        if "icon_url" in fields:
            fields["icon_url"] = fields["icon_url"] or ""
        row, is_new = await editing.put(models.Gift, checked_id(gift, "gift"), fields)
        return _saved(Gift.of(row), is_new)


class RoomDetail(ApiView):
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
        return _saved(msgspec.convert(row, Room, from_attributes=True), is_new)


def _saved(data: object, is_new: bool) -> Answer:
    return answer(data, HTTPStatus.CREATED if is_new else HTTPStatus.OK)
