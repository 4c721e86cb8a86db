"""Writes packets to whole rooms, without holding up the sends that this process answers."""

import asyncio
import time
from collections.abc import Callable

from playback.outlet import Outlet

WRITES_PER_TURN = 200

Crowd = tuple[Outlet, ...]


class FanOut:
    def __init__(self, wake_writer: Callable[[], None]) -> None:
        self._wake_writer = wake_writer
        # By the crowd's identity, so that its packets share one write.
        self._waiting: dict[int, tuple[Crowd, list[bytes]]] = {}

    @property
    def is_idle(self) -> bool:
        return not self._waiting

    def add(self, crowd: Crowd, packet: bytes) -> None:
        self._waiting.setdefault(id(crowd), (crowd, []))[1].append(packet)
        self._wake_writer()

    async def write(self) -> float:
        """One writer at a time. Returns the seconds that it kept the event loop."""
        waiting, self._waiting = self._waiting, {}
        writes, writing_s = 0, -time.monotonic()
        for crowd, packets in waiting.values():
            joined = b"".join(packets)
            for outlet in crowd:
                outlet.deliver(joined)
                if (writes := writes + 1) % WRITES_PER_TURN == 0:
                    writing_s += time.monotonic()
                    await asyncio.sleep(0)
                    writing_s -= time.monotonic()
        return writing_s + time.monotonic()
