"""Takes an operation to the shard that owns a bucket, and follows a bucket that moves."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple

from wallet.books.shards import expect_owner, is_known_to_hold, known_shard_of
from wallet.online.link import Link, Route, links
from wallet.online.threads import on_shard
from wallet.refusals import Moving

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

# They lengthen, since half of a shard's users may be waiting.
_PAUSES_S = (0.05, 0.1, *[0.2] * 22)


async def with_owner(
    bucket: int, operation: Callable[[Link], Awaitable[Result | Moving]]
) -> Result:
    """The operation must be safe to repeat. It may raise `Moving`, or return it."""
    for pause_s in _PAUSES_S:
        link = links[known_shard_of(bucket)]
        try:
            result = await operation(link)
            if not isinstance(result, Moving):
                return result
        except Moving:
            pass
        for each in [link] if is_known_to_hold(link.shard, bucket) else links.values():
            each.hurry()
        await asyncio.sleep(pause_s)
    raise Moving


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
