"""Writes packets to whole rooms, without holding up the sends that this process answers."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable, Collection

from playback.outlet import Outlet

WRITES_PER_TURN = 200
# The more viewers, the fewer their frames, so that most of the time is left for sends.
WRITING_SHARE = 0.2
LONGEST_REST_S = 10

Block = tuple[Outlet, ...]


def blocks_of(outlets: Collection[Outlet]) -> list[Block]:
    crowd = tuple(outlets)
    return [crowd[at : at + WRITES_PER_TURN] for at in range(0, len(crowd), WRITES_PER_TURN)]


class FanOut:
    """Blocks take turns, and all that waits for a block goes in one write.

    So a packet that comes in the middle of a long round takes one round too, not two.
    """

    def __init__(self, ask_for_release: Callable[[], None]) -> None:
        self._ask_for_release = ask_for_release
        self._held: list[tuple[list[Block], bytes]] = []
        self._due: OrderedDict[int, tuple[Block, list[bytes]]] = OrderedDict()  # by identity
        self._writer: asyncio.Task[None] | None = None
        self.rested_at_s = 0.0  # what can wait should, until then

    def hold(self, blocks: list[Block], packet: bytes) -> None:
        self._held.append((blocks, packet))
        self._ask_for_release()

    def release(self) -> None:
        for blocks, packet in self._held:
            for block in blocks:
                self._due.setdefault(id(block), (block, []))[1].append(packet)
        self._held.clear()
        if self._due and not self._writer:
            self._writer = asyncio.create_task(self._write())

    async def _write(self) -> None:
        try:
            while self._due:
                started_s = time.monotonic()
                self._write_a_turn()
                rest_s = (time.monotonic() - started_s) / WRITING_SHARE
                rested_at_s = max(self.rested_at_s, started_s) + rest_s
                self.rested_at_s = min(rested_at_s, started_s + LONGEST_REST_S)
                await asyncio.sleep(0)
        finally:
            self._writer = None

    def _write_a_turn(self) -> None:
        writes = 0
        while self._due and writes < WRITES_PER_TURN:
            _, (block, packets) = self._due.popitem(last=False)
            joined = b"".join(packets)
            for outlet in block:
                outlet.deliver(joined)
            writes += len(block)
