from functools import cache

from celery import shared_task

from gifts import relay
from wallet.clock import Schedule

_relay = cache(relay.Relay)


@shared_task
def relay_feed(shard: str) -> bool:
    return _relay(shard).step() == relay.BATCH


SCHEDULES: list[Schedule] = [[(relay_feed, 0.25)]]
