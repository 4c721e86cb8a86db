"""Gives one shard a month's history through the real `apply`, far faster than over HTTP."""

import random
import sys
import uuid
from itertools import islice
from unittest.mock import patch

import django

django.setup()

from gifts.announcing import GiftDetails
from wallet.books import ledger
from wallet.books.shards import locked, shard_of_user
from wallet.models import OutboxItem
from wallet.transfers import HOUR_MS, Kind, new_transfer, now_ms, refund_of

MONTH_MS = 30 * 24 * HOUR_MS
MOST_USERS = 100_000
ROOMS = 5000
WHALE = "whale"  # sends one in fifty of all gifts


def transfers(users, choices):
    def transfer(kind, user, amount, **fields):
        key = f"payment-{user}" if kind is Kind.TOPUP else str(choices.getrandbits(64))
        return new_transfer(
            kind, user=user, currency="diamond", amount=amount, key=key, content="", **fields
        )

    for user in users:
        details = dict.fromkeys(("paid_amount", "paid_currency"))
        details |= {
            "payment_id": f"payment-{user}",
            "provider": choices.choice(("apple", "stripe")),
        }
        yield transfer(
            Kind.TOPUP, user, 10**7, account=f"topups:{details['provider']}", details=details
        )
    while True:
        user = WHALE if users[0] == WHALE and choices.random() < 0.04 else choices.choice(users)
        room = f"room-{int(ROOMS * choices.random() ** 4)}"
        details = GiftDetails("rose", 1, 10, "combo", "low", f"host-{room}", 5000)
        gift = transfer(
            Kind.GIFT, user, 10, account=f"streamer:host-{room}", room=room, details=details
        )
        yield gift
        if choices.random() < 0.001:
            yield refund_of(gift, reason="asked for it", actor="key:billing")


def fill(shard, count):
    choices = random.Random(1)
    users = range(min(MOST_USERS, count // 5))
    everyone = [WHALE, *(str(uuid.UUID(int=choices.getrandbits(128))) for _ in users)]
    source = transfers([user for user in everyone if shard_of_user(user) == shard], choices)
    start_ms = now_ms() - MONTH_MS
    for done in range(0, count, 2000):
        then = int(start_ms + MONTH_MS * done / count)

        def clock(then=then):
            return then

        with patch("wallet.transfers.now_ms", clock), patch("wallet.books.ledger.now_ms", clock):
            batch = list(islice(source, 2000))
            with locked(shard) as state:
                ledger.apply(state, batch)
    OutboxItem.objects.using(shard).all().delete()  # none of these wallets is cached


if __name__ == "__main__":
    fill(sys.argv[1], int(sys.argv[2]))
