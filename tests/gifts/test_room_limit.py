import asyncio

import pytest
from redis import RedisError

from gifts import room_limit
from gifts.bus import blocking_bus
from gifts.room_limit import RoomLimit
from tests.client import unique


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


def test_a_quiet_room_never_asks_the_bus_and_a_busy_one_reports_its_advance(monkeypatch, on_bus):
    async def admitted(process, sends):
        return sum([await process.admit(room, 1000) is not None for _ in range(sends)])

    room, quiet, busy = unique(), RoomLimit(), RoomLimit()
    monkeypatch.setattr(room_limit.time, "time", lambda: 2.0)

    assert on_bus(admitted(quiet, 5)) == 5
    assert not blocking_bus().hexists("giftroom:sends:2", room)
    assert on_bus(admitted(busy, 1100)) == 1000
    assert on_bus(admitted(quiet, 5)) == 0
