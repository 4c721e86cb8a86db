"""What a sample of clients report of their playback, as Prometheus metrics."""

from typing import Annotated, Literal, get_args

from msgspec import Meta
from prometheus_client import Counter, Histogram

from gifts.assets.effects import Format
from gifts.inputs import Input

# Labels are fixed words and numbers have a ceiling, since anyone with a token can report.
Tally = Annotated[int, Meta(ge=0, le=100_000)]


DropReason = Literal["busy", "overflow", "expired", "cleared", "hidden"]


class Renders(Input):
    format: Format
    outcome: Literal["played", "missing", "corrupt", "stalled", "unsupported"]
    count: Tally


class Drops(Input):
    tier: Literal["low", "mid", "top"]
    reason: DropReason
    count: Tally


class Report(Input, tag="telemetry", kw_only=True):
    renders: Annotated[tuple[Renders, ...], Meta(max_length=20)] = ()
    drops: Annotated[tuple[Drops, ...], Meta(max_length=15)] = ()
    combo_gifts: Tally = 0
    combo_updates: Tally = 0
    waits_ms: Annotated[tuple[Tally, ...], Meta(max_length=50)] = ()
    memory_growth_bytes: Annotated[int, Meta(ge=0, le=2**32)] | None = None


_renders = Counter("giftroom_client_renders", "Plays of effects.", ["format", "outcome"])
dropped = Counter("giftroom_client_drops", "Events that joined the summary.", ["tier", "reason"])
_combo_gifts = Counter("giftroom_client_combo_gifts", "Gifts that went into combo bubbles.")
_combo_updates = Counter("giftroom_client_combo_updates", "Times that a bubble was drawn.")
_waits = Histogram(
    "giftroom_client_fullscreen_wait_seconds",
    "How long a gift waited for the full-screen lane.",
    buckets=(0.1, 1, 2, 5, 10, 15, 30),
)
_memory_growth = Histogram(
    "giftroom_client_memory_growth_bytes",
    "How much a page's heap has grown since it joined.",
    buckets=[megabytes * 10**6 for megabytes in (1, 5, 10, 25, 50, 100, 250)],
)
# Prometheus sees no increase in a series that begins with its first drop.
for _reason in get_args(DropReason):
    dropped.labels("top", _reason)


def record(report: Report) -> None:
    for renders in report.renders:
        _renders.labels(renders.format, renders.outcome).inc(renders.count)
    for drops in report.drops:
        dropped.labels(drops.tier, drops.reason).inc(drops.count)
    _combo_gifts.inc(report.combo_gifts)
    _combo_updates.inc(report.combo_updates)
    for wait_ms in report.waits_ms:
        _waits.observe(wait_ms / 1000)
    if report.memory_growth_bytes is not None:
        _memory_growth.observe(report.memory_growth_bytes)
