"""Asks shards with little patience, so that one that is down or frozen holds up no page."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from asgiref.sync import async_to_sync
from django.conf import settings

from wallet.books.shards import known_shard_of, unseen_shards
from wallet.online.owners import read_from_owner
from wallet.online.threads import on_shard
from wallet.outages import Outage, is_outage

Result = TypeVar("Result")

PATIENCE_S = 1.0


class OutOfReach(Outage):
    def __init__(self, *names: str) -> None:
        super().__init__(f"Out of reach: {', '.join(names)}.")
        self.names = names


@asynccontextmanager
async def reaching(name: str, patience_s: float = PATIENCE_S) -> AsyncIterator[None]:
    """Turns any outage, or too long a wait, into `OutOfReach`."""
    try:
        async with asyncio.timeout(patience_s):
            yield
    except Exception as error:
        if is_outage(error):
            raise OutOfReach(name) from error
        raise


def within_reach(
    name: str, work: Callable[[], Awaitable[Result]], patience_s: float = PATIENCE_S
) -> Result:
    """Lets a page's thread run what the API runs on the event loop."""

    async def run() -> Result:
        async with reaching(name, patience_s):
            return await work()

    return async_to_sync(run)()


def owner_of(bucket: int) -> str:
    try:
        return known_shard_of(bucket)
    except Outage:
        raise OutOfReach(*unseen_shards()) from None


async def ask_database(
    alias: str, work: Callable[[str], Result], patience_s: float = PATIENCE_S
) -> Result:
    async with reaching(alias, patience_s):
        return await on_shard(alias, work)


async def ask_owner(
    bucket: int, read: Callable[[str], Result], patience_s: float = PATIENCE_S
) -> Result:
    async with reaching(owner_of(bucket), patience_s):
        return await read_from_owner(bucket, read)


async def ask_shards(
    work: Callable[[str], Result], shards: Sequence[str] = settings.SHARDS
) -> tuple[dict[str, Result], list[str]]:
    """The answers by shard, and the shards that gave none."""
    answers = {}

    async def ask(shard: str) -> None:
        with suppress(OutOfReach):
            answers[shard] = await ask_database(shard, work)

    await asyncio.gather(*map(ask, shards))
    down = [shard for shard in shards if shard not in answers]
    return {shard: answers[shard] for shard in shards if shard in answers}, down
