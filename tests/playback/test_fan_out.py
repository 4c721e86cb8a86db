import asyncio
import time

from playback.fan_out import LONGEST_REST_S, WRITES_PER_TURN, FanOut, blocks_of


class Viewer:
    def __init__(self):
        self.writes = []

    def deliver(self, packet):
        self.writes.append(packet)


def send(fan_out, blocks, packet):
    fan_out.hold(blocks, packet)
    fan_out.release()


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


def test_a_packet_in_the_middle_of_a_round_joins_it_and_nobody_gets_any_out_of_order():
    viewers = [Viewer() for _ in range(4 * WRITES_PER_TURN)]
    newcomer = Viewer()

    async def show():
        fan_out, blocks = FanOut(lambda: None), blocks_of(viewers)
        send(fan_out, blocks, b"1")
        await turns(1)
        send(fan_out, blocks, b"2")
        send(fan_out, blocks_of([newcomer, *reversed(viewers)]), b"3")
        await turns(20)

    asyncio.run(show())
    assert {b"".join(viewer.writes) for viewer in viewers} == {b"123"}
    assert (viewers[0].writes, viewers[-1].writes) == ([b"1", b"2", b"3"], [b"12", b"3"])
    assert newcomer.writes == [b"3"]


def test_writing_earns_a_rest_which_has_a_limit(monkeypatch):
    clock = [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    class Slow:
        def deliver(self, packet):
            clock[0] += 0.1

    async def rest_after(viewers):
        fan_out, started = FanOut(lambda: None), clock[0]
        send(fan_out, blocks_of([Slow()] * viewers), b"frame")
        await turns(3)
        return round(fan_out.rested_at_s - started, 3)

    assert [asyncio.run(rest_after(viewers)) for viewers in (1, 100)] == [0.5, LONGEST_REST_S]
