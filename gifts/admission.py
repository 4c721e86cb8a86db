"""Refuses at once what this process has no time for, so that the rest stays quick."""

import asyncio

from gifts import metrics

# An event loop that keeps up turns far more often than requests come. One that is behind finds
# more of them at each turn, so it runs out of tickets, however fast or slow the machine is.
TICKETS_PER_TURN = 25
LARGEST_BURST = 2000


class Admission:
    def __init__(self) -> None:
        self._tickets = LARGEST_BURST

    def admits(self) -> bool:
        if not self._tickets:
            metrics.shed_requests.inc()
            return False
        if self._tickets == LARGEST_BURST:
            asyncio.get_running_loop().call_soon(self._earn)
        self._tickets -= 1
        return True

    def _earn(self) -> None:
        self._tickets = min(self._tickets + TICKETS_PER_TURN, LARGEST_BURST)
        if self._tickets < LARGEST_BURST:
            asyncio.get_running_loop().call_soon(self._earn)


admission = Admission()
