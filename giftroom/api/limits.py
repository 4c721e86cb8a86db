"""What a user may spend."""

from typing import Annotated

import msgspec
from msgspec import Meta
from rest_framework.request import Request

from giftroom.api.access import server, viewer_or_server
from giftroom.api.answers import Answer, answer
from giftroom.api.base import ApiView
from giftroom.api.schema import endpoint, path_id
from gifts.api_keys import Scope
from gifts.inputs import Count, CurrencyCode, Input, checked_id
from wallet.days import Period
from wallet.online import restricting
from wallet.online.owners import read_from_owner
from wallet.transfers import bucket_of

ByCurrency = Annotated[dict[CurrencyCode, Count], Meta(max_length=20)]


class LimitsInput(Input, kw_only=True):
    daily: ByCurrency = {}  # noqa: RUF012
    monthly: ByCurrency = {}  # noqa: RUF012
    banned: Annotated[bool, Meta(description="Nothing may be spent, as for a minor.")] = False


class Limits(msgspec.Struct):
    """What is spent is given for capped currencies, as far as it is confirmed."""

    daily: dict[str, int]
    monthly: dict[str, int]
    banned: bool
    frozen: bool
    spent_today: dict[str, int]
    spent_this_month: dict[str, int]


async def _limits_of(user: str) -> Answer:
    terms, allowances = await read_from_owner(bucket_of(user), restricting.read_limits, user)
    periods = (Period.DAY, Period.MONTH)
    daily, monthly = (terms.caps.get(period, {}) for period in periods)
    spent = ({a.currency: a.used for a in allowances if a.period is period} for period in periods)
    return answer(Limits(daily, monthly, terms.banned, terms.frozen, *spent))


class UserLimits(ApiView):
    @endpoint(
        "get_limits",
        viewer_or_server(Scope.READ),
        answers={200: Limits},
        parameters=[path_id("user")],
    )
    async def get(self, request: Request, user: str) -> Answer:
        """A user's limits, for that user or a server."""
        self.expect_self_or_server(user)
        return await _limits_of(checked_id(user, "user"))

    @endpoint(
        "put_limits",
        server(Scope.LIMITS),
        body=LimitsInput,
        answers={200: Limits},
        parameters=[path_id("user")],
    )
    async def put(self, request: Request, user: str) -> Answer:
        """Replace a user's limits. They hold for the next order, and count what is spent so far."""
        asked = self.body(LimitsInput)
        caps = {Period.DAY: asked.daily, Period.MONTH: asked.monthly}
        await restricting.set_limits(checked_id(user, "user"), banned=asked.banned, caps=caps)
        return await _limits_of(user)
