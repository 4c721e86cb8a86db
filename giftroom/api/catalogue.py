"""The gifts on sale."""

from hashlib import sha256
from http import HTTPStatus
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from django.utils.http import parse_etags
from msgspec import UNSET, Meta, UnsetType
from rest_framework.request import Request

from giftroom.api.access import ANY_CALLER, server
from giftroom.api.answers import JSON, Answer, encode, saved
from giftroom.api.base import ApiView
from giftroom.api.paging import Page
from giftroom.api.schema import endpoint, path_id
from gifts import editing, models
from gifts.api_keys import Scope
from gifts.assets.effects import Format
from gifts.assets.store import public_url
from gifts.directory import directory
from gifts.inputs import DEFAULT_CURRENCY, CurrencyCode, Input, checked_id
from wallet.transfers import MAX_AMOUNT

Url = Annotated[str, Meta(pattern=r"^(https?:/)?/[!-~]*$(?!\n)", max_length=500)]


class Effect(Input):
    url: Url
    format: Format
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
        effect = gift.effect
        return cls(
            id=gift.id,
            name=gift.name,
            price=gift.price,
            currency=gift.currency,
            lane=gift.lane,
            tier=directory.currency(gift.currency).tier_of(gift.price),
            active=gift.active,
            icon_url=public_url(gift.icon_url) or None,
            effect=effect and Effect(**{**effect, "url": public_url(effect["url"])}),
        )


class GiftList(ApiView):
    # The catalogue that was last encoded, with its body and ETag.
    _encoded: ClassVar[tuple[object, bytes, str]] = (None, b"", "")

    @endpoint("list_gifts", ANY_CALLER, answers={200: Page[Gift], 304: None})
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
        return saved(Gift.of(row), is_new)
