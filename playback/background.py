import asyncio
from collections.abc import Awaitable
from contextlib import suppress

# The event loop holds its tasks only weakly.
_tasks: set[asyncio.Future[None]] = set()


def in_background(work: Awaitable[None]) -> None:
    task = asyncio.ensure_future(work)
    _tasks.add(task)
    task.add_done_callback(_finished)


async def finish(patience_s: float) -> None:
    if _tasks:
        await asyncio.wait(_tasks, timeout=patience_s)


def _finished(task: asyncio.Future[None]) -> None:
    _tasks.discard(task)
    # uvicorn raises these for a write to a viewer who has gone.
    if not task.cancelled():
        with suppress(OSError, RuntimeError):
            task.result()
