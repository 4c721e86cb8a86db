"""The last minutes of all processes' measures, on the bus. Prometheus is not needed for them."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from gifts import metrics
from gifts.bus import blocking_bus, bus
from playback import telemetry
from wallet.online.link import links
from wallet.online.routes import CachedRoute
from wallet.outages import OutageLog
from wallet.refusals import Code

logger = logging.getLogger(__name__)

SLOT_S = 2
KEPT_S = 600
ROOMS_KEPT_S = 30
MOST_ROOMS = 100
# Processes report a slot as it ends, and get this long to do so.
SETTLE_S = 0.5

_OUTCOMES = {
    "accepted": "accepted",
    "replayed": "replayed",
    Code.UNAVAILABLE: "errors",
    Code.OUTCOME_UNKNOWN: "errors",
}


def _key(slot: int) -> str:
    return f"giftroom:pulse:{slot}"


async def report_pulse() -> None:
    """Passes on what this process's own metrics have counted, so a send costs nothing more."""
    log, before = OutageLog(logger, "Reporting the pulse"), _own_counts()
    while True:
        await asyncio.sleep(SLOT_S - time.time() % SLOT_S + 0.01)
        counts, rooms = _own_counts(), Counter(metrics.sends_by_room)
        metrics.sends_by_room.clear()
        news, before = counts - before, counts
        with log:
            await _report(int(time.time() // SLOT_S) - 1, news, rooms)


def _own_counts() -> Counter[str]:
    counts: Counter[str] = Counter()
    reported = (metrics.sends, metrics.shed_requests, telemetry.dropped)
    for family in (family for metric in reported for family in metric.collect()):
        for sample in family.samples:
            labels = sample.labels
            if sample.name.endswith("_bucket"):
                counts[f"within:{float(labels['le'])}"] += int(sample.value)
            elif sample.name.endswith("_count"):
                counts[_OUTCOMES.get(labels["outcome"], "refused")] += int(sample.value)
            elif sample.name.endswith("_total"):
                counts[f"dropped:{labels['tier']}" if labels else "shed"] += int(sample.value)
    return counts


async def _report(slot: int, counts: Mapping[str, int], rooms: Counter[str]) -> None:
    backlogs = await _backlogs()
    key, pipeline = _key(slot), bus().pipeline(transaction=False)
    for field, count in counts.items():
        pipeline.hincrby(key, field, count)
    for shard, backlog in backlogs.items():
        pipeline.hset(key, f"backlog:{shard}", str(backlog))
    for room, count in rooms.most_common(MOST_ROOMS):
        pipeline.hincrby(f"{key}:rooms", room, count)
    if len(pipeline):
        pipeline.expire(key, KEPT_S)
        pipeline.expire(f"{key}:rooms", ROOMS_KEPT_S)
        await pipeline.execute()


async def _backlogs() -> dict[str, int]:
    """From Redis alone, since a backlog grows fastest while its database is down."""
    routes = [link.route for link in links.values() if isinstance(link.route, CachedRoute)]
    sizes = await asyncio.gather(*(route.backlog() for route in routes), return_exceptions=True)
    pairs = zip(routes, sizes, strict=True)
    return {route.shard: size for route, size in pairs if isinstance(size, int) and size}


class Pulse:
    """The sum of some slots."""

    def __init__(self, slots: Sequence[Mapping[bytes, bytes]]) -> None:
        self._seconds = len(slots) * SLOT_S
        self._counts: Counter[str] = Counter()
        self.backlog = 0  # the largest
        for slot in slots:
            for field, count in slot.items():
                if field.startswith(b"backlog:"):
                    self.backlog = max(self.backlog, int(count))
                else:
                    self._counts[field.decode()] += int(count)
        self._timed = self._counts["within:inf"]
        # A call that was shed counts as a send that failed.
        self._sends = self._timed + self._counts["shed"]

    def per_s(self, field: str) -> float:
        return self._counts[field] / self._seconds

    @property
    def sends_per_s(self) -> float:
        return self._sends / self._seconds

    @property
    def error_percent(self) -> float:
        return 100 * (self._counts["errors"] + self._counts["shed"]) / max(self._sends, 1)

    def latency_ms(self, quantile: float) -> float:
        """Interpolated within a bucket, as Prometheus does."""
        rank, lower_s, below = quantile * self._timed, 0.0, 0
        for upper_s in metrics.SEND_BUCKETS_S if rank else ():
            within = self._counts[f"within:{upper_s}"]
            if within >= rank:
                return 1000 * (lower_s + (upper_s - lower_s) * (rank - below) / (within - below))
            lower_s, below = upper_s, within
        return 1000 * lower_s


def read_slots(seconds: int, suffix: str = "") -> list[dict[bytes, bytes]]:
    """Oldest first."""
    end = int((time.time() - SETTLE_S) // SLOT_S)
    pipeline = blocking_bus().pipeline(transaction=False)
    for slot in range(end - seconds // SLOT_S, end):
        pipeline.hgetall(_key(slot) + suffix)
    slots: Any = pipeline.execute()
    return list(slots)


def sends_per_s_by_room(seconds: int) -> dict[str, float]:
    sends: Counter[str] = Counter()
    for slot in read_slots(seconds, ":rooms"):
        sends.update({room.decode(): int(count) for room, count in slot.items()})
    return {room: count / seconds for room, count in sends.most_common()}
