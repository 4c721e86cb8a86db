"""Reads a shard's entries as gifts and their refunds."""

from collections.abc import Sequence

import msgspec

from gifts.announcing import GiftDetails, decode_details
from wallet.books.rows import as_transfers
from wallet.models import Entry
from wallet.transfers import STREAMER, Kind, Status, Transfer, refund_id


class Movement(msgspec.Struct, gc=False):
    """A gift or its refund, which has a negative amount and the rest of its gift."""

    user: str
    room: str
    currency: str
    amount: int
    sent_ms: int
    details: GiftDetails


def gift_movements(shard: str, entries: Sequence[Transfer]) -> list[Movement]:
    refunded = refunded_gifts(shard, entries)
    movements = []
    for entry in entries:
        gift = entry if entry.kind is Kind.GIFT else refunded.get(entry.id)
        if gift and gift.status is not Status.VOIDED and (details := details_of(gift)):
            amount = gift.amount if gift is entry else -gift.amount
            movements.append(
                Movement(gift.user, gift.room, gift.currency, amount, gift.at_ms, details)
            )
    return movements


def refunded_gifts(shard: str, entries: Sequence[Transfer]) -> dict[str, Transfer]:
    """By the id of their refund."""
    refunds = [e for e in entries if e.kind is Kind.REFUND and e.account.startswith(STREAMER)]
    if not refunds:
        return {}
    gifts = Entry.objects.using(shard).filter(id__in=[refund.id[:-1] for refund in refunds])
    return {refund_id(gift.id): gift for gift in as_transfers(gifts)}


def details_of(gift: Transfer) -> GiftDetails | None:
    try:
        return decode_details(gift.details)
    except msgspec.DecodeError:
        return None  # a damaged order must not hold up those behind it
