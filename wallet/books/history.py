"""Reads orders and statements."""

from collections.abc import Sequence

from django.db.models import QuerySet
from msgspec.structs import replace

from wallet.books import bulk
from wallet.books.feed import LATEST
from wallet.books.keys import UsedKeys, set_aside_for
from wallet.books.rows import SELECT_TRANSFERS, TRANSFER_COLUMNS, as_transfers, from_row, seqs_of
from wallet.models import DeadLetter, Entry
from wallet.transfers import ORDER_KINDS, Status, Transfer, decode_record, refund_id

_ORDERS_BEFORE = (
    f"{SELECT_TRANSFERS} FORCE INDEX (entry_by_user) WHERE `user` = %s AND seq < %s "
    "AND kind IN %s AND id NOT IN %s ORDER BY seq DESC LIMIT %s"
)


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
    booked = seqs_of(shard, [order.id for order in orders])
    return [order for order in orders if order.id not in booked]


def orders_of(
    shard: str, user: str, undrained: Sequence[Transfer], after: str | None, limit: int
) -> list[Transfer]:
    """Newest first, continuing after the order `after`. `undrained` must be read beforehand."""
    reported = {order.id: order for order in (*undrained, *set_aside_for(shard, [user]))}
    seqs = seqs_of(shard, [*reported, *([after] if after else [])])
    pending = [order for order in reported.values() if order.id not in seqs]
    ids = [order.id for order in pending]
    if after:
        pending = pending[ids.index(after) + 1 :] if after in ids else []
    before = seqs.get(after or "", LATEST)
    rows = bulk.select(shard, _ORDERS_BEFORE, user, before, ORDER_KINDS, ("", *ids), limit)
    return (pending + mark_refunded(shard, [from_row(row) for row in rows]))[:limit]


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
    refunded = seqs_of(shard, [refund_id(transfer.id) for transfer in transfers])
    for transfer in transfers:
        if refund_id(transfer.id) in refunded:
            transfer.status = Status.REFUNDED
    return transfers
