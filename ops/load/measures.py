"""What the controller goes by."""

import logging
import math
from contextlib import suppress

import httpx
import msgspec
from asgiref.sync import async_to_sync
from django.conf import settings
from django.core.cache import cache
from redis import RedisError

from ops.load import pulse
from ops.load.vitals import vitals_of
from ops.reach import ask_shards
from wallet import activity
from wallet.outages import Outage, OutageLog

logger = logging.getLogger(__name__)

WINDOW_S = 6
REMEMBERED_S = 15

_cpu_log = OutageLog(logger, "Reading the database's CPU from Prometheus")


class Measures(msgspec.Struct):
    """What cannot be measured counts as zero, so no level outlasts its evidence."""

    sends_per_s: float = 0
    p99_ms: float = 0
    error_percent: float = 0
    backlog: int = 0
    database_cpu_percent: float | None = None
    is_a_shard_down: bool = False


def take_measures() -> Measures:
    stirring = [shard for shard in settings.SHARDS if not activity.is_quiet(shard)]
    vitals, down = async_to_sync(ask_shards)(vitals_of, stirring)
    backlog = max((shard.backlog or 0 for shard in vitals.values()), default=0)
    measures = Measures(backlog=backlog, is_a_shard_down=bool(down))
    with suppress(RedisError):
        recent = pulse.Pulse(pulse.read_slots(WINDOW_S))
        measures.sends_per_s, measures.error_percent = recent.sends_per_s, recent.error_percent
        measures.p99_ms = recent.latency_ms(0.99)
        # Web processes still see the backlog of a shard whose database is down.
        measures.backlog = max(backlog, recent.backlog if down else 0)
    if settings.PROMETHEUS_URL:
        with _cpu_log:
            measures.database_cpu_percent = database_cpu_percent()
    cache.set("measures", msgspec.to_builtins(measures), REMEMBERED_S)
    return measures


def latest_measures() -> Measures | None:
    """None if no worker has taken any lately, or the bus is down."""
    stored = cache.get("measures")
    return msgspec.convert(stored, Measures) if stored else None


def database_cpu_percent() -> float:
    """Of the busiest server that the query returns."""
    url, query = f"{settings.PROMETHEUS_URL}/api/v1/query", settings.DATABASE_CPU_QUERY
    try:
        answer = httpx.get(url, params={"query": query}, timeout=1, trust_env=False)
    except httpx.HTTPError as error:
        raise Outage(f"Prometheus does not answer: {error!r}") from None
    if not answer.is_success:
        raise Outage(f"Prometheus answers {answer.status_code}: {answer.text[:200]}")
    values = [float(series["value"][1]) for series in answer.json()["data"]["result"]]
    if percents := [value for value in values if math.isfinite(value)]:
        return max(percents)
    raise Outage("GIFTROOM_DATABASE_CPU_QUERY finds no series.")
