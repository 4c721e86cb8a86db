import asyncio
from functools import cache

from celery import shared_task

from gifts import relay
from gifts.battles import scoring, tallying
from gifts.events import courier, deliveries
from gifts.leaderboards import following, keys
from wallet import activity
from wallet.clock import Schedule

_relay = cache(relay.Relay)


@shared_task
def relay_feed(shard: str) -> bool:
    return _relay(shard).step() == relay.BATCH


@shared_task
def count_leaderboards(shard: str) -> bool:
    return not activity.is_swamped(shard) and following.follow_ledger(shard)


@shared_task
def notice_lost_leaderboards() -> None:
    if not following.is_whole():
        activity.stir_all()


@shared_task
def tally_battles(shard: str) -> bool:
    return tallying.tally_shard(shard)


@shared_task
def score_battles() -> None:
    scoring.score_battles()


@shared_task
def deliver_webhooks() -> None:
    asyncio.run(courier.deliver_until_exit())


@shared_task
def prune_deliveries() -> bool:
    return deliveries.prune()


@shared_task
def delete_retired_leaderboards() -> None:
    keys.delete_retired()


ON_THE_BUS: Schedule = [(relay_feed, 1 / 3), (count_leaderboards, 0.8)]
IN_CONTROL: Schedule = [(tally_battles, 0.5)]
SYSTEM_SCHEDULES: list[Schedule] = [
    [(score_battles, 0.5), (notice_lost_leaderboards, 0.8)],
    [(deliver_webhooks, 1)],
    [(prune_deliveries, 600), (delete_retired_leaderboards, 60)],
]
