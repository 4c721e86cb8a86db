"""Lets requests that arrive together share a round trip and an fsync."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from wallet.outages import Outage

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_BATCH = 500
MAX_WAITING = 20_000


class Batcher(Generic[Item, Result]):
    """Runs one batch at a time; whatever arrives meanwhile forms the next.

    A lone caller never waits. Once callers overlap, each batch is followed by `gather_s` of
    gathering, which trades that much latency for far fewer calls.
    """

    def __init__(
        self, run: Callable[[list[Item]], Awaitable[Sequence[Result]]], gather_s: float = 0.008
    ) -> None:
        self._run = run
        self._gather_s = gather_s
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._worker: asyncio.Task[None] | None = None

    def submit(self, item: Item) -> asyncio.Future[Result]:
        if len(self._waiting) >= MAX_WAITING:
            raise Outage("Too many requests are waiting.")
        if self._worker is None:
            self._worker = asyncio.create_task(self._work())
        future: asyncio.Future[Result] = self._worker.get_loop().create_future()
        self._waiting.append((item, future))
        return future

    async def _work(self) -> None:
        try:
            while self._waiting:
                batch = [pair for pair in self._waiting[:MAX_BATCH] if not pair[1].cancelled()]
                del self._waiting[:MAX_BATCH]
                if batch:
                    await self._answer(batch)
                if 1 < len(batch) + len(self._waiting) < MAX_BATCH:
                    await asyncio.sleep(self._gather_s)
        finally:
            self._worker = None

    async def _answer(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._run([item for item, _ in batch])
            for (_, future), result in zip(batch, results, strict=True):
                if not future.cancelled():
                    future.set_result(result)
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
