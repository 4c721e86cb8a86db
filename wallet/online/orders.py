"""Orders and statements, wherever they are on their way.

Redis is always asked before MySQL: an order that is drained in between is then seen twice,
not never.
"""

import asyncio

from django.conf import settings

from wallet.books import history
from wallet.online.link import link_to
from wallet.online.threads import on_shard
from wallet.transfers import TRANSFER_ID, Transfer, bucket_in, bucket_of


async def find_order(order_id: str) -> Transfer | None:
    if not TRANSFER_ID.fullmatch(order_id):
        return None
    link = link_to(bucket_in(order_id))
    if undrained := await link.attempt(lambda route: route.undrained(order_id=order_id)):
        return undrained[0]
    transfer = await on_shard(link.shard, history.find, order_id)
    return transfer if transfer and transfer.is_order else None


async def undrained_orders(user: str) -> list[Transfer]:
    return await link_to(bucket_of(user)).attempt(lambda route: route.undrained(user=user))


async def orders_of(user: str, after: str | None, limit: int) -> list[Transfer]:
    shard, undrained = link_to(bucket_of(user)).shard, await undrained_orders(user)
    return await on_shard(shard, history.orders_of, user, undrained, after, limit)


async def latest_orders(after: str | None, limit: int) -> list[Transfer]:
    """Everyone's booked orders, newest first."""
    pages = await asyncio.gather(
        *(on_shard(shard, history.latest_orders, after, limit) for shard in settings.SHARDS)
    )
    orders = [order for page in pages for order in page]
    return sorted(orders, key=lambda order: order.id, reverse=True)[:limit]


async def statement(user: str, after: str | None, limit: int) -> list[Transfer]:
    return await on_shard(link_to(bucket_of(user)).shard, history.statement, user, after, limit)
