"""No request hangs: each ends in time, with its result or with a refusal."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from wallet import refusals
from wallet.outages import is_outage

Result = TypeVar("Result")

DEADLINE_S = 1.7


async def within_deadline(work: Awaitable[Result], *, writes: bool) -> Result:
    """A write that meets an outage is never called "not charged".

    Even if this attempt did nothing, an earlier one under the same key may have.
    """
    try:
        async with asyncio.timeout(DEADLINE_S):
            return await work
    except Exception as error:
        if is_outage(error):
            raise refusals.outcome_unknown() if writes else refusals.unavailable() from error
        raise
