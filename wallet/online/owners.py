"""Takes an operation to the shard that owns a bucket, and follows a bucket that moves."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import TypeVar, TypeVarTuple

from wallet.books.shards import expect_owner, is_known_to_hold, known_shard_of
from wallet.online.link import Link, Route, links
from wallet.online.threads import on_shard
from wallet.outages import is_outage
from wallet.refusals import Moving

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

LOOK_AROUND_EVERY_S = 30
# They lengthen, since half of a shard's users may be waiting.
_PAUSES_S = (0.05, 0.1, *[0.2] * 22)


async def with_owner(
    bucket: int, operation: Callable[[Link], Awaitable[Result | Moving]]
) -> Result:
    """The operation must be safe to repeat. It may raise `Moving`, or return it."""
    for pause_s in _PAUSES_S:
        try:
            link = links[known_shard_of(bucket)]
            result = await operation(link)
            if not isinstance(result, Moving):
                return result
        except Moving:
            pass
        except Exception as error:
            if is_outage(error):
                _look_around(int(time.monotonic() / LOOK_AROUND_EVERY_S))
            raise
        for each in [link] if is_known_to_hold(link.shard, bucket) else links.values():
            each.hurry()
        await asyncio.sleep(pause_s)
    raise Moving


@lru_cache(maxsize=1)
def _look_around(period: int) -> None:
    """The bucket may have left a shard that cannot say so now. The cache lets one call through."""
    for link in links.values():
        link.hurry()


def on_route(
    bucket: int, operation: Callable[[Route], Awaitable[Result | Moving]]
) -> Awaitable[Result]:
    return with_owner(bucket, lambda link: link.attempt(operation))


async def read_from_owner(
    bucket: int, read: Callable[[str, *Arguments], Result], *args: *Arguments
) -> Result:
    def checked(shard: str) -> Result:
        result = read(shard, *args)
        expect_owner(shard, bucket)
        return result

    return await with_owner(bucket, lambda link: on_shard(link.shard, checked))
