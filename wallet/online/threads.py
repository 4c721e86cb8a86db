"""Runs blocking database work off the event loop, on threads that keep their connections."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar, TypeVarTuple

from django.db import connections

from wallet.online.batching import Batcher

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

THREADS_PER_DATABASE = 6
# A batch for MySQL takes several statements, so it is worth gathering for longer.
GATHER_S = 0.02


class DatabaseThreads:
    def __init__(self, alias: str, count: int) -> None:
        self._alias = alias
        self._pool = ThreadPoolExecutor(count, thread_name_prefix=alias)

    async def run(self, work: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
        def with_live_connection() -> Result:
            connections[self._alias].close_if_unusable_or_obsolete()
            return work(*args)

        return await asyncio.get_running_loop().run_in_executor(self._pool, with_live_connection)


@cache
def threads_of(alias: str) -> DatabaseThreads:
    """Each database has its own, so a frozen one cannot starve the others."""
    return DatabaseThreads(alias, THREADS_PER_DATABASE)


async def on_shard(
    shard: str, work: Callable[[str, *Arguments], Result], *args: *Arguments
) -> Result:
    return await threads_of(shard).run(work, shard, *args)


def batched_on_shard(
    shard: str, work: Callable[[str, list[Item]], Sequence[Result]]
) -> Callable[[Item], Awaitable[Result]]:
    """Lets callers pass one item each to work that takes a list."""
    return Batcher[Item, Result](lambda items: on_shard(shard, work, items), GATHER_S).submit
