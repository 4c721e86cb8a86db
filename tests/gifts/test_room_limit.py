import asyncio

import pytest
from redis import RedisError

from gifts import room_limit
from gifts.room_limit import RoomLimit


class SlowBus:
    def __init__(self, down):
        self.down = down
        self.real = room_limit.script("lease")

    async def arun(self, *args):
        await asyncio.sleep(0.02)
        if self.down:
            raise RedisError
        return await self.real.arun(*args)


@pytest.mark.parametrize(("bus_is_down", "admitted"), [(False, 100), (True, 200)])
def test_two_processes_share_the_limit_exactly_or_without_the_bus_each_has_it(
    monkeypatch, on_bus, bus_is_down, admitted
):
    async def admit(process, delay_s):
        await asyncio.sleep(delay_s)
        return await process.admit("room", 100)

    async def crowd():
        processes = (RoomLimit(), RoomLimit())
        return await asyncio.gather(*(admit(processes[n % 2], n / 3000) for n in range(400)))

    bus = SlowBus(bus_is_down)
    monkeypatch.setattr(room_limit, "script", lambda name: bus)
    monkeypatch.setattr(room_limit.time, "time", lambda: 1.0)

    assert sum(lease is not None for lease in on_bus(crowd())) == admitted
