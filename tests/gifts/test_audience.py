import asyncio

from gifts.audience import Census, viewers_in
from gifts.bus import blocking_bus


def test_counts_add_up_over_processes_and_outlast_deaths(on_bus):
    one, other = Census(), Census()

    async def totals_seen_by_one():
        await asyncio.sleep(0.002)
        return (await one.report({"a": 3}, [])).get("a"), await viewers_in("a")

    blocking_bus().flushall()
    on_bus(one.report({"a": 3}, ["a"]))
    on_bus(other.report({"a": 4, "b": 1}, ["a", "b"]))
    assert on_bus(totals_seen_by_one()) == (7, 7)

    blocking_bus().zadd("giftroom:counters", {other._process: 1})  # long silent
    assert on_bus(totals_seen_by_one()) == (3, 3)
    assert on_bus(viewers_in("b")) == 0

    blocking_bus().flushall()
    assert on_bus(totals_seen_by_one()) == (3, 3)
