"""Orders and statements, wherever they are on their way.

Redis is always asked before MySQL: an order that is drained in between is then seen twice,
not never.
"""

import asyncio
from itertools import chain, groupby

from django.conf import settings

from wallet.books import history
from wallet.online.owners import on_route, read_from_owner
from wallet.online.threads import on_shard
from wallet.transfers import TRANSFER_ID, Status, Transfer, bucket_in, bucket_of


async def find_order(order_id: str) -> Transfer | None:
    if not TRANSFER_ID.fullmatch(order_id):
        return None
    bucket = bucket_in(order_id)
    if undrained := await on_route(bucket, lambda r: r.undrained(bucket, order_id=order_id)):
        return undrained[0]
    transfer = await read_from_owner(bucket, history.find, order_id)
    return transfer if transfer and transfer.is_order else None


async def undrained_orders(user: str) -> list[Transfer]:
    bucket = bucket_of(user)
    return await on_route(bucket, lambda route: route.undrained(bucket, user=user))


async def orders_of(user: str, after: str | None, limit: int) -> list[Transfer]:
    undrained = await undrained_orders(user)
    return await read_from_owner(bucket_of(user), history.orders_of, user, undrained, after, limit)


async def latest_orders(after: str | None, limit: int) -> list[Transfer]:
    """Everyone's booked orders, newest first."""
    pages = await asyncio.gather(
        *(on_shard(shard, history.latest_orders, after, limit) for shard in settings.SHARDS)
    )
    # Of an order and its copy, only the one on the later shard may know of the refund.
    orders = sorted(chain(*pages), key=lambda o: (o.id, o.status is Status.REFUNDED), reverse=True)
    return [next(same) for _, same in groupby(orders, key=lambda order: order.id)][:limit]


async def statement(user: str, after: str | None, limit: int) -> list[Transfer]:
    return await read_from_owner(bucket_of(user), history.statement, user, after, limit)
