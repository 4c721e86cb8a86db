"""Gauges that are read from the stores at each scrape, so they stay true when a worker dies."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from django.db import DEFAULT_DB_ALIAS
from django.utils import timezone
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from gifts.directory import directory
from gifts.models import Level
from ops.load.vitals import Vitals, vitals_of
from ops.models import Correction, Reconciliation
from ops.reach import OutOfReach, ask_database, ask_shards
from wallet.books import bulk
from wallet.models import Mode


class _Taken(Collector):
    def __init__(self, *families: Metric) -> None:
        self.families = families

    def collect(self) -> Iterator[Metric]:
        yield from self.families


async def state_as_text() -> bytes:
    (vitals, down), control = await asyncio.gather(ask_shards(vitals_of), _of_control_database())
    levels = {level.value: level is directory.switchboard.level for level in Level}
    level = _labelled("level", "1 for the level of degradation in force.", "level", levels)
    return generate_latest(_Taken(level, *_of_shards(vitals, down), *control))


def _of_shards(vitals: dict[str, Vitals], down: list[str]) -> Iterator[Metric]:
    up = dict.fromkeys(vitals, 1) | dict.fromkeys(down, 0)
    yield _labelled("shard_up", "1 while the shard's database answers.", "shard", up)
    readings: dict[tuple[str, str], Callable[[Vitals], float | None]] = {
        ("direct_mode", "1 while the shard has no open epoch."): lambda v: (
            v.state.mode != Mode.CACHED
        ),
        ("backlog", "Orders in the journal that MySQL does not have yet."): lambda v: v.backlog,
        ("backlog_age_seconds", "The age of the oldest of those."): lambda v: v.backlog_age_s,
        ("dead_letters", "Journal records that are set aside."): lambda v: v.dead_letters,
    }
    servers = {shard: v.state.server_id for shard, v in vitals.items()}
    yield _labelled("shard_server_id", "MySQL's id of the shard's primary.", "shard", servers)
    for (name, meaning), read in readings.items():
        yield _labelled(name, meaning, "shard", {shard: read(v) for shard, v in vitals.items()})


async def _of_control_database() -> list[Metric]:
    gauges: list[Metric] = []
    with suppress(OutOfReach):
        gauges = await ask_database(DEFAULT_DB_ALIAS, lambda _: list(_read_control_database()))
    return [_gauge("control_up", "1 while the control database answers.", bool(gauges)), *gauges]


def _read_control_database() -> Iterator[Metric]:
    [(server_id,)] = bulk.select(DEFAULT_DB_ALIAS, "SELECT @@server_id")
    yield _gauge("control_server_id", "MySQL's id of the control database's primary.", server_id)
    waiting = Correction.objects.filter(status=Correction.Status.WAITING).count()
    yield _gauge("waiting_approvals", "Refunds and adjustments that need a second person.", waiting)
    finished = Reconciliation.objects.exclude(finished_at=None).order_by("started_at")
    # A run that missed a shard has notes, and says nothing about that shard.
    whole = finished.filter(notes="").last() or finished.first()
    reports = filter(None, (whole, finished.last()))
    differences = max((each.findings.filter(repaired=False).count() for each in reports), default=0)
    yield _gauge("open_differences", "Unrepaired differences in the last report.", differences)
    if whole:
        age_s = (timezone.now() - whole.started_at).total_seconds()
        yield _gauge("reconciliation_age_seconds", "Since the last complete run began.", age_s)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"giftroom_{name}", meaning, value=value)


def _labelled(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> Metric:
    family = GaugeMetricFamily(f"giftroom_{name}", meaning, labels=[label])
    for key, value in values.items():
        if value is not None:
            family.add_metric([key], value)
    return family
