"""Refuses at once what this process has no time for, so that the rest stays quick."""

import asyncio
import time

from gifts import metrics

# An event loop that keeps up turns far more often than requests come. One that is behind finds
# more of them at each turn, so it runs out of tickets, however fast or slow the machine is.
TICKETS_PER_TURN = 25
LARGEST_BURST = 2000
# In an overload, a short lull must not let in another burst for everyone to wait behind.
BURST_IN_OVERLOAD = 200
OVERLOAD_LASTS_S = 1


class Admission:
    def __init__(self) -> None:
        self._tickets: int | None = None  # None: as many as it may hold
        self._overloaded_until_s = 0.0

    def admits(self) -> bool:
        if self._tickets is None:
            self._tickets = self._most_tickets()
            asyncio.get_running_loop().call_soon(self._earn)
        if self._tickets:
            self._tickets -= 1
            return True
        self._overloaded_until_s = time.monotonic() + OVERLOAD_LASTS_S
        metrics.shed_requests.inc()
        return False

    def _earn(self) -> None:
        self._tickets = (self._tickets or 0) + TICKETS_PER_TURN
        if self._tickets < self._most_tickets():
            asyncio.get_running_loop().call_soon(self._earn)
        else:
            self._tickets = None

    def _most_tickets(self) -> int:
        return BURST_IN_OVERLOAD if time.monotonic() < self._overloaded_until_s else LARGEST_BURST


admission = Admission()
