"""Webhooks, and the same events for those who would rather poll."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType
from rest_framework.request import Request

from giftroom.api.access import server
from giftroom.api.answers import Answer, answer, saved
from giftroom.api.base import ApiView, in_control, not_found
from giftroom.api.paging import Page, Paging, page_of_rows, url_with
from giftroom.api.schema import endpoint, path_id
from gifts import models
from gifts.api_keys import Scope
from gifts.events import addresses, deliveries, polling
from gifts.events.shapes import AnyEvent
from gifts.inputs import Id, Input, checked_id, invalid
from gifts.models import EventType
from gifts.models.webhooks import MOST_EVENTS, SECRET_PATTERN
from wallet.days import moment
from wallet.transfers import time_in

_TYPE = f"({'|'.join(EventType.values)})".replace(".", r"\.")
_WEBHOOK = [path_id("webhook")]
_MANAGER = server(Scope.WEBHOOKS)

Moment = Annotated[datetime, Meta(tz=True)]


class EventsQuery(msgspec.Struct):
    cursor: Annotated[str, Meta(pattern=polling.CURSOR_PATTERN)] | None = None
    since: Annotated[Moment, Meta(description="Where to begin without a cursor.")] | None = None
    types: Annotated[str, Meta(pattern=rf"^{_TYPE}(,{_TYPE})*$(?!\n)")] | None = None
    limit: Annotated[int, Meta(ge=1, le=5000)] = 1000


class Events(msgspec.Struct):
    """Store `cursor`. `next` is never null: ask it at once while `has_more`, and else later."""

    results: list[AnyEvent]
    next: str
    cursor: str
    has_more: bool
    down: Annotated[list[str], Meta(description="Sources whose events will come later.")]


class WebhookInput(Input, kw_only=True):
    url: Annotated[str, Meta(pattern=addresses.URL_PATTERN, max_length=500)]
    types: Annotated[
        list[Annotated[str, Meta(pattern=rf"^{_TYPE}$(?!\n)")]], Meta(max_length=20)
    ] = []  # noqa: RUF012
    batch_size: Annotated[int, Meta(ge=1, le=MOST_EVENTS)] = MOST_EVENTS
    active: bool = True
    secret: Annotated[str, Meta(pattern=SECRET_PATTERN)] | UnsetType = UNSET


class Webhook(msgspec.Struct):
    id: str
    url: str
    types: list[str]
    batch_size: int
    active: bool
    secret: str


class Delivery(msgspec.Struct):
    id: Annotated[str, Meta(description="The header `webhook-id`.")]
    source: str
    events: int
    status: Literal["pending", "delivered", "skipped"]
    attempts: int
    outcome: str
    created_at: datetime

    @classmethod
    def of(cls, row: models.Delivery) -> "Delivery":
        return msgspec.convert({**vars(row), "created_at": moment(time_in(row.id))}, cls)


class ReplayInput(Input, kw_only=True):
    """One of the two."""

    delivery: Id | None = None
    since: Moment | None = None


def _ms(at: datetime | None) -> int:
    return max(0, int(at.timestamp() * 1000)) if at else 0


async def _known(webhook_id: str) -> models.Webhook:
    if webhook := await in_control(
        models.Webhook.objects.filter(id=checked_id(webhook_id, "webhook")).first
    ):
        return webhook
    raise not_found("webhook")


class EventList(ApiView):
    @endpoint("list_events", server(Scope.READ), answers={200: Events}, query=EventsQuery)
    async def get(self, request: Request) -> Answer:
        """Each committed event once. One user's are in order."""
        asked = self.query(EventsQuery)
        cursor = asked.cursor or polling.cursor_at(_ms(asked.since))
        poll = await polling.poll(
            cursor, asked.limit, asked.types.split(",") if asked.types else ()
        )
        following = url_with(request, cursor=poll.cursor)
        return answer(Events(poll.events, following, poll.cursor, poll.has_more, poll.down))


class WebhookDetail(ApiView):
    @endpoint("get_webhook", _MANAGER, answers={200: Webhook}, parameters=_WEBHOOK)
    async def get(self, request: Request, webhook: str) -> Answer:
        """A webhook, with its secret."""
        return answer(msgspec.convert(await _known(webhook), Webhook, from_attributes=True))

    @endpoint(
        "put_webhook",
        _MANAGER,
        body=WebhookInput,
        answers={200: Webhook, 201: Webhook},
        parameters=_WEBHOOK,
    )
    async def put(self, request: Request, webhook: str) -> Answer:
        """Create or replace a webhook. A new one gets events from now on. The secret is kept."""
        name, fields = checked_id(webhook, "webhook"), msgspec.to_builtins(self.body(WebhookInput))
        await addresses.vet(fields["url"])
        row, is_new = await in_control(lambda: deliveries.save_webhook(name, fields))
        return saved(msgspec.convert(row, Webhook, from_attributes=True), is_new)

    @endpoint("delete_webhook", _MANAGER, answers={204: None}, parameters=_WEBHOOK)
    async def delete(self, request: Request, webhook: str) -> Answer:
        """Its log goes with it."""
        await in_control((await _known(webhook)).delete)
        return Answer(204, b"", [])


class WebhookDeliveries(ApiView):
    @endpoint(
        "list_deliveries",
        _MANAGER,
        answers={200: Page[Delivery]},
        query=Paging,
        parameters=_WEBHOOK,
    )
    async def get(self, request: Request, webhook: str) -> Answer:
        """The log of the last seven days, newest first."""
        rows = (await _known(webhook)).deliveries.all()
        return answer(await page_of_rows(request, self.query(Paging), rows, Delivery.of))


class WebhookReplay(ApiView):
    @endpoint("replay_events", _MANAGER, body=ReplayInput, answers={204: None}, parameters=_WEBHOOK)
    async def post(self, request: Request, webhook: str) -> Answer:
        """Send one delivery again, or all events since a time."""
        asked, row = self.body(ReplayInput), await _known(webhook)
        if bool(asked.delivery) == bool(asked.since):
            raise invalid("Give either `delivery` or `since`.", "delivery")
        if asked.since:
            await in_control(lambda: deliveries.replay_since(row, _ms(asked.since)))
        elif not await in_control(lambda: deliveries.replay(row.id, asked.delivery or "")):
            raise not_found("delivery")
        return Answer(204, b"", [])
