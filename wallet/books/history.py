"""Reads orders and statements."""

from collections.abc import Sequence

from django.db.models import QuerySet
from msgspec.structs import replace

from wallet.books.keys import UsedKeys, set_aside_for
from wallet.books.rows import TRANSFER_COLUMNS, as_transfers, from_row
from wallet.models import DeadLetter, Entry
from wallet.transfers import ORDER_KINDS, Status, Transfer, decode_record, refund_id


def find(shard: str, transfer_id: str) -> Transfer | None:
    """A transfer that is booked or set aside."""
    # Dead letters first: one that is booked meanwhile is then seen twice, not never.
    letter = DeadLetter.objects.using(shard).filter(order_id=transfer_id).first()
    booked = _with_refunds(shard, Entry.objects.using(shard).filter(id=transfer_id))
    if booked:
        return booked[0]
    return decode_record(letter.record) if letter else None


def booking_of(shard: str, topup: Transfer) -> Transfer | None:
    """Its status is `refunded` once it has been charged back."""
    booked = UsedKeys(shard, [topup]).before(topup)
    return booked and mark_refunded(shard, [booked])[0]


def unbooked(shard: str, orders: Sequence[Transfer]) -> list[Transfer]:
    entries = Entry.objects.using(shard).filter(id__in=[order.id for order in orders])
    booked = set(entries.values_list("id", flat=True))
    return [order for order in orders if order.id not in booked]


def orders_of(
    shard: str, user: str, undrained: Sequence[Transfer], after: str | None, limit: int
) -> list[Transfer]:
    """Newest first, continuing after the order `after`. `undrained` must be read beforehand."""
    entries = Entry.objects.using(shard)
    reported = {order.id: order for order in (*undrained, *set_aside_for(shard, [user]))}
    seqs = dict(entries.filter(id__in=[*reported, after or ""]).values_list("id", "seq"))
    pending = [order for order in reported.values() if order.id not in seqs]
    booked = entries.filter(user=user, kind__in=ORDER_KINDS).order_by("-seq")
    booked = booked.exclude(id__in=[order.id for order in pending])
    if after in seqs:
        pending, booked = [], booked.filter(seq__lt=seqs[after])
    elif after:
        ids = [order.id for order in pending]
        pending = pending[ids.index(after) + 1 :] if after in ids else []
    return (pending + _with_refunds(shard, booked[:limit]))[:limit]


def latest_orders(shard: str, after: str | None, limit: int) -> list[Transfer]:
    """Those of a user who has moved are on both shards."""
    orders = Entry.objects.using(shard).filter(kind__in=ORDER_KINDS).order_by("-id")
    return _with_refunds(shard, (orders.filter(id__lt=after) if after else orders)[:limit])


def statement(shard: str, user: str, after: str | None, limit: int) -> list[Transfer]:
    """Newest first, continuing after the entry `after`. Each has the ledger's running balance."""
    entries = Entry.objects.using(shard).filter(user=user, voided=False).order_by("-seq")
    if after:
        seq = entries.filter(id=after).values_list("seq", flat=True).first()
        entries = entries.filter(seq__lt=seq) if seq else entries.none()
    rows = entries.values_list("balance", *TRANSFER_COLUMNS)[:limit]
    return [replace(from_row(row[1:]), balance=row[0]) for row in rows]


def _with_refunds(shard: str, entries: QuerySet[Entry]) -> list[Transfer]:
    return mark_refunded(shard, as_transfers(entries))


def mark_refunded(shard: str, transfers: list[Transfer]) -> list[Transfer]:
    refunds = Entry.objects.using(shard).filter(id__in=[refund_id(t.id) for t in transfers])
    refunded = set(refunds.values_list("id", flat=True))
    for transfer in transfers:
        if refund_id(transfer.id) in refunded:
            transfer.status = Status.REFUNDED
    return transfers
