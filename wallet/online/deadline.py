"""No request hangs: each ends in time, with its result or with a refusal."""

import asyncio
import time
from collections.abc import Awaitable
from typing import Any, TypeVar

from wallet import refusals
from wallet.outages import is_outage

Result = TypeVar("Result")

DEADLINE_S = 1.65
SWEEP_EVERY_S = 0.1

# One sweep for all, since `asyncio.timeout` would add a tenth to a send's cost.
_deadlines: dict[asyncio.Task[Any] | None, float] = {}


async def enforce_deadlines() -> None:
    while True:
        await asyncio.sleep(SWEEP_EVERY_S)
        now = time.monotonic()
        for task in [task for task, deadline in _deadlines.items() if deadline <= now]:
            del _deadlines[task]
            if task:
                task.cancel()


async def within_deadline(work: Awaitable[Result], *, writes: bool) -> Result:
    """A write that meets an outage is never called "not charged".

    Even if this attempt did nothing, an earlier one under the same key may have.
    """
    task = asyncio.current_task()
    _deadlines[task] = time.monotonic() + DEADLINE_S
    try:
        return await work
    except asyncio.CancelledError:
        if task is None or task in _deadlines or task.uncancel():
            raise  # not, or not only, by the deadline
    except Exception as error:
        if not is_outage(error):
            raise
    finally:
        _deadlines.pop(task, None)
    raise refusals.outcome_unknown() if writes else refusals.unavailable()
