"""A room's sends per second. It spans shards and processes, so it is leased from the bus."""

import asyncio
import time
from collections import Counter

import msgspec
from redis import RedisError

from gifts.bus import bus, script
from wallet.cache.protocol import pack
from wallet.online.batching import Batcher

# A process leases this fraction of the limit beyond what it needs, and so asks seldom.
BLOCKS_PER_LIMIT = 50
# It starts each second with this fraction in advance, so most rooms never wait for the bus.
ADVANCES_PER_LIMIT = 200
BUS_PATIENCE_S = 0.25
BUS_RETRY_S = 3.0


class Lease(msgspec.Struct, eq=False, gc=False):
    """This process's part of one room's allowance for one second."""

    room: str
    limit: int
    left: int
    unreported: int
    leased: int = 0
    exhausted: bool = False

    def take(self) -> bool:
        if self.left:
            self.left -= 1
            return True
        return False

    def give_back(self) -> None:
        """A send that was refused or repeated must not use up the room's allowance."""
        self.left += 1


class RoomLimit:
    def __init__(self) -> None:
        self._second = 0
        self._leases: dict[str, Lease] = {}
        self._bus_retry_at = 0.0
        self._renewals = Batcher[Lease, None](self._renew, gather_s=0.002)

    async def admit(self, room: str, limit: int) -> Lease | None:
        if (second := int(time.time())) != self._second:
            self._second, self._leases = second, {}
        if (lease := self._leases.get(room)) is None:
            advance = limit // ADVANCES_PER_LIMIT
            lease = self._leases[room] = Lease(room, limit, left=advance, unreported=advance)
        while not lease.take():
            if lease.exhausted:
                return None
            await self._renewals.submit(lease)
        return lease

    async def _renew(self, waiting: list[Lease]) -> list[None]:
        needs = Counter(waiting)
        asks = [
            (lease, need - lease.left + lease.limit // BLOCKS_PER_LIMIT + lease.unreported)
            for lease, need in needs.items()
            if need > lease.left
        ]
        for (lease, asked), total in zip(asks, await self._totals_after(asks), strict=True):
            granted = max(0, min(asked, lease.limit - (total - asked)))
            lease.left += max(0, granted - lease.unreported)
            lease.leased += granted
            lease.unreported = 0
            lease.exhausted = total >= lease.limit
        return [None] * len(waiting)

    async def _totals_after(self, asks: list[tuple[Lease, int]]) -> list[int]:
        """What all processes have asked for; while the bus is down, what this one has."""
        if asks and time.monotonic() >= self._bus_retry_at:
            key = f"giftroom:sends:{self._second}"
            pairs = pack([(lease.room, asked) for lease, asked in asks])
            try:
                async with asyncio.timeout(BUS_PATIENCE_S):
                    return list(await script("lease").arun(bus(), [key], pairs))
            except (RedisError, TimeoutError):
                self._bus_retry_at = time.monotonic() + BUS_RETRY_S
        return [lease.leased + asked for lease, asked in asks]


room_limit = RoomLimit()
