"""Runs blocking database work off the event loop, on threads that keep their connections."""

import asyncio
import threading
import weakref
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar, TypeVarTuple

from django.conf import settings
from django.db import connections

from wallet.online.batching import Batcher

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

THREADS_PER_DATABASE = 6
# The more shards there are, the less of the work each has.
THREADS_PER_SHARD = 6 if len(settings.SHARDS) <= 16 else 3
# A batch for MySQL takes several statements, so it is worth gathering for longer.
GATHER_S = 0.02
POOL_LIFETIME_S = 30

_own = threading.local()


class DatabaseThreads:
    """Its pool is replaced now and then, so that it holds no more connections than it needs."""

    def __init__(self, alias: str, count: int) -> None:
        self._alias = alias
        self._count = count
        self._pool: ThreadPoolExecutor | None = None

    async def run(self, work: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
        def with_live_connection() -> Result:
            connections[self._alias].close_if_unusable_or_obsolete()
            return work(*args)

        return await asyncio.get_running_loop().run_in_executor(
            self._pool or self._new_pool(), with_live_connection
        )

    def _new_pool(self) -> ThreadPoolExecutor:
        pool = self._pool = ThreadPoolExecutor(self._count, self._alias, self._close_with_thread)
        # A pool that nobody refers to finishes its work, and ends its threads.
        timer = threading.Timer(POOL_LIFETIME_S, setattr, (self, "_pool", None))
        timer.daemon = True
        timer.start()
        return pool

    def _close_with_thread(self) -> None:
        _own.life = _Life()
        weakref.finalize(_own.life, connections[self._alias].close).atexit = False


class _Life:
    """Lives as long as the thread that holds it."""


@cache
def threads_of(alias: str) -> DatabaseThreads:
    """Each database has its own, so a frozen one cannot starve the others."""
    return DatabaseThreads(
        alias, THREADS_PER_SHARD if alias in settings.SHARDS else THREADS_PER_DATABASE
    )


async def on_shard(
    shard: str, work: Callable[[str, *Arguments], Result], *args: *Arguments
) -> Result:
    return await threads_of(shard).run(work, shard, *args)


def batched_on_shard(
    shard: str, work: Callable[[str, list[Item]], Sequence[Result]]
) -> Callable[[Item], Awaitable[Result]]:
    """Lets callers pass one item each to work that takes a list."""
    return Batcher[Item, Result](lambda items: on_shard(shard, work, items), GATHER_S).submit
