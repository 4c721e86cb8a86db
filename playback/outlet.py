"""The way out to one socket. Whoever delivers to it never waits."""

import time
from collections import deque
from enum import IntEnum

from playback import metrics
from playback.background import in_background
from playback.wire import Wire

# Well within the log's reach, so that a viewer who is closed for it can still resume.
MAX_BEHIND_S = 10


class CloseCode(IntEnum):
    UNAUTHENTICATED = 4401
    FORBIDDEN = 4403
    NOT_FOUND = 4404
    TOO_SLOW = 4408
    TOO_MANY_MESSAGES = 4429
    UNAVAILABLE = 4503


class Outlet:
    """It holds packets until it is opened, and while the viewer's connection is full."""

    __slots__ = ("_held", "_wire", "is_closed")

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._held: deque[tuple[float, bytes]] | None = deque()  # each with when it came
        self.is_closed = False

    def open(self, greeting: bytes) -> None:
        if not self.is_closed:
            self._wire.write(greeting)
            in_background(self._write_held())

    def deliver(self, packet: bytes) -> None:
        if self._held is None:
            if not self._wire.is_full:
                self._wire.write(packet)
                return
            self._held = deque()
            in_background(self._write_held())
        if not self.is_closed:
            self._held.append((now_s := time.monotonic(), packet))
            if now_s - self._held[0][0] > MAX_BEHIND_S:
                self.close(CloseCode.TOO_SLOW, "too slow")

    def close(self, code: CloseCode, reason: str) -> None:
        if not self.is_closed:
            self.discard()
            metrics.closed_sockets.labels(code.name.lower()).inc()
            in_background(self._wire.close(code, reason))

    def discard(self) -> None:
        self.is_closed = True
        self._held = deque()

    async def _write_held(self) -> None:
        while self._held:
            await self._wire.writable.wait()
            if self._held:
                self._wire.write(self._held.popleft()[1])
        if not self.is_closed:
            self._held = None
