from functools import cache

from prometheus_client import Gauge, Histogram

viewers = Gauge("giftroom_viewers", "Viewers in all rooms.", multiprocess_mode="mostrecent")

_sends = Histogram(
    "giftroom_send_seconds",
    "Sends and how long they took, by outcome: accepted, replayed or an error code.",
    ["outcome"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2),
)
_with_outcome = cache(_sends.labels)


def observe_send(outcome: str, seconds: float) -> None:
    _with_outcome(outcome).observe(seconds)
