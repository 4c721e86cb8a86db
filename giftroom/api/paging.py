"""Lists continue after an id, so a page costs the same however deep it lies."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Generic, Protocol, TypeVar

import msgspec
from django.core.exceptions import SuspiciousOperation
from django.db.models import Model, QuerySet
from msgspec import Meta
from rest_framework.request import Request

from giftroom.api.base import in_control
from gifts.inputs import invalid


class Paging(msgspec.Struct):
    limit: Annotated[int, Meta(ge=1, le=200)] = 50
    after: (
        Annotated[str, Meta(pattern=r"^[0-9a-z]{30,31}$(?!\n)", description="As in `next`.")] | None
    ) = None


class HasId(Protocol):
    id: str


Item = TypeVar("Item")
Listed = TypeVar("Listed", bound=HasId)
Row = TypeVar("Row", bound=Model)


class Page(msgspec.Struct, Generic[Item]):
    results: list[Item]
    next: str | None


async def page_of(
    request: Request,
    paging: Paging,
    fetch: Callable[[str | None, int], Awaitable[Sequence[Listed]]],
) -> Page[Listed]:
    items = await fetch(paging.after, paging.limit + 1)
    results = list(items[: paging.limit])
    return Page(results, url_with(request, after=results[-1].id) if items[paging.limit :] else None)


async def page_of_rows(
    request: Request, paging: Paging, rows: QuerySet[Row], shape: Callable[[Row], Listed]
) -> Page[Listed]:
    """Of the control database, newest first."""

    async def fetch(after: str | None, limit: int) -> list[Listed]:
        some = (rows.filter(pk__lt=after) if after else rows).order_by("-pk")[:limit]
        return await in_control(lambda: list(map(shape, some)))

    return await page_of(request, paging, fetch)


def url_with(request: Request, **changes: str) -> str:
    params = request.query_params.copy()
    for name, value in changes.items():
        params[name] = value
    return absolute_url(request, f"?{params.urlencode()}")


def absolute_url(request: Request, location: str) -> str:
    try:
        return request.build_absolute_uri(location)
    except SuspiciousOperation:
        raise invalid("This host is not in GIFTROOM_ALLOWED_HOSTS.", "Host") from None
