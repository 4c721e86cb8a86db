"""Lists continue after an id, so a page costs the same however deep it lies."""

import re
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Generic, Protocol, TypeVar

import msgspec
from django.core.exceptions import SuspiciousOperation
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request

from gifts.inputs import invalid

DEFAULT_LIMIT = 50
MAX_LIMIT = 200

PAGING = (
    OpenApiParameter("limit", {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT}),
    OpenApiParameter("after", pattern="^[0-9a-z]{30,31}$", description="As given in `next`."),
)


class HasId(Protocol):
    id: str


Item = TypeVar("Item")
Listed = TypeVar("Listed", bound=HasId)


class Page(msgspec.Struct, Generic[Item]):
    results: list[Item]
    next: str | None


async def page_of(
    request: Request, fetch: Callable[[str | None, int], Awaitable[Sequence[Listed]]]
) -> Page[Listed]:
    limit = query(request, "limit") or str(DEFAULT_LIMIT)
    if not re.fullmatch("[0-9]{1,3}", limit) or not 1 <= int(limit) <= MAX_LIMIT:
        raise invalid(f"`limit` must be a number from 1 to {MAX_LIMIT}.", "limit")
    after = query(request, "after")
    if after is not None and not re.fullmatch("[0-9a-z]{30,31}", after):
        raise invalid("`after` must come from the `next` of an earlier page.", "after")
    items = await fetch(after, int(limit) + 1)
    results = list(items[: int(limit)])
    return Page(results, _url_after(request, results[-1].id) if len(items) > len(results) else None)


def query(request: Request, name: str) -> str | None:
    try:
        return request.query_params.get(name)
    except SuspiciousOperation:
        raise invalid("The query string has too many fields.") from None


def _url_after(request: Request, item_id: str) -> str:
    params = request.query_params.copy()
    params["after"] = item_id
    return absolute_url(request, f"?{params.urlencode()}")


def absolute_url(request: Request, location: str) -> str:
    try:
        return request.build_absolute_uri(location)
    except SuspiciousOperation:
        raise invalid("This host is not in GIFTROOM_ALLOWED_HOSTS.", "Host") from None


def moment(at_ms: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=at_ms)
