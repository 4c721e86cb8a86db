"""The way out to one socket. Whoever delivers to it never waits."""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from enum import IntEnum

from playback import metrics
from playback.background import in_background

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
    __slots__ = ("_close", "_frames", "_is_writing", "_send", "is_closed")

    def __init__(
        self, send: Callable[[str], Awaitable[None]], close: Callable[[int, str], Awaitable[None]]
    ) -> None:
        self._send = send
        self._close = close
        self._frames: deque[tuple[float, str]] = deque()  # each with when it came
        self._is_writing = True  # so that frames only queue until `open`
        self.is_closed = False

    def open(self, first_frames: Sequence[str]) -> None:
        self._frames.extendleft((time.monotonic(), frame) for frame in reversed(first_frames))
        in_background(self._write())

    def deliver(self, frame: str) -> None:
        if self.is_closed:
            return
        now_s = time.monotonic()
        self._frames.append((now_s, frame))
        if not self._is_writing:
            self._is_writing = True
            in_background(self._write())
        elif now_s - self._frames[0][0] > MAX_BEHIND_S:
            self.close(CloseCode.TOO_SLOW, "too slow")

    def close(self, code: CloseCode, reason: str) -> None:
        if not self.is_closed:
            self.discard()
            metrics.closed_sockets.labels(code.name.lower()).inc()
            in_background(self._close(code, reason))

    def discard(self) -> None:
        self.is_closed = True
        self._frames.clear()

    async def _write(self) -> None:
        """Its own task, since sending waits while the viewer's connection is full."""
        while self._frames and not self.is_closed:
            await self._send(self._frames.popleft()[1])
        self._is_writing = False
