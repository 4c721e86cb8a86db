"""Charges gifts to one shard's cache through the real `spend`, far faster than over HTTP."""

import asyncio
import os
import random
import sys

import django
import uvloop

django.setup()

from gifts.announcing import GiftDetails
from wallet.books.direct import Spend
from wallet.books.shards import shard_of_user
from wallet.online.link import connected
from wallet.online.spending import spend
from wallet.transfers import Kind, new_transfer

AT_ONCE = 1000


async def charge(users, numbers):
    for number in numbers:
        room = f"room-{random.randrange(100)}"
        details = GiftDetails("rose", 1, 10, "combo", "low", f"host-{room}", 5000, "c1", False, "A")
        order = new_transfer(
            Kind.GIFT,
            user=random.choice(users),
            currency="diamond",
            amount=10,
            account=f"streamer:host-{room}",
            room=room,
            key=str(number),
            content="",
            details=details,
        )
        await spend(Spend(order))


async def fill(users, count):
    numbers = iter(range(first := random.getrandbits(60), first + count))
    async with connected():
        await asyncio.gather(*(charge(users, numbers) for _ in range(AT_ONCE)))
        os._exit(0)  # signing off would book them


if __name__ == "__main__":
    own = [user for user in sys.stdin.read().split() if shard_of_user(user) == sys.argv[1]]
    uvloop.run(fill(own, int(sys.argv[2])))
