from collections import defaultdict
from functools import cache

from prometheus_client import Counter, Gauge, Histogram

viewers = Gauge("giftroom_viewers", "Viewers in all rooms.", multiprocess_mode="mostrecent")

webhook_attempts = Counter("giftroom_webhook_attempts", "Requests to webhooks.", ["outcome"])
shed_requests = Counter("giftroom_shed_requests", "Calls refused because a process was too busy.")

SEND_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0)

# For the admin's overview, which empties it. A room is never a label in Prometheus.
sends_by_room: dict[str, int] = defaultdict(int)

sends = Histogram(
    "giftroom_send_seconds",
    "Sends and how long they took, by outcome: accepted, replayed or an error code.",
    ["outcome"],
    buckets=SEND_BUCKETS_S,
)
_with_outcome = cache(sends.labels)


def observe_send(outcome: str, seconds: float) -> None:
    _with_outcome(outcome).observe(seconds)
