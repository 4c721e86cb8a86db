"""The orders that a refund would cover."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Any

import msgspec
from msgspec.structs import replace

from wallet import days
from wallet.books import bulk, feed
from wallet.books.rows import as_transfers
from wallet.models import Entry
from wallet.transfers import ORDER_KINDS, Transfer, digest

MOST_ORDERS = 20_000
MOST_SHOWN = 50

_SELECT = (
    "SELECT id, currency, amount, account, "
    "(SELECT 1 FROM wallet_entry AS refund WHERE refund.id = CONCAT(charge.id, 'r')) "
    "FROM wallet_entry AS charge"
)
_ORDERS_OF_USER = "`user` = %s AND kind IN %s AND NOT voided"
_BY_ID = f"{_SELECT} WHERE {_ORDERS_OF_USER} AND id IN %s ORDER BY id DESC"
_BY_SEQ = (
    f"{_SELECT} FORCE INDEX (entry_by_user) WHERE {_ORDERS_OF_USER} "
    f"AND {feed.WITHIN} ORDER BY seq DESC LIMIT %s"
)


class Selection(msgspec.Struct):
    user: str
    order_ids: list[str] = []  # confirmed, and not refunded
    amounts: Counter[str] = msgspec.field(default_factory=Counter)
    by_account: Counter[tuple[str, str]] = msgspec.field(default_factory=Counter)
    refunded_before: int = 0
    is_too_large: bool = False
    last_seq: int = 0  # so that what is sent after the preview is left out of the refund
    shown: list[Transfer] = []

    @property
    def fingerprint(self) -> str:
        return digest(self.user, self.order_ids)


def select_orders(shard: str, user: str, order_ids: Sequence[str]) -> Selection:
    return _selection(shard, user, bulk.select(shard, _BY_ID, user, ORDER_KINDS, tuple(order_ids)))


def select_days(
    shard: str, user: str, first: date, last: date, up_to_seq: int | None = None
) -> Selection:
    *bounds, last_seq = feed.bounds_of(shard, days.start_ms(first), days.end_ms(last))
    last_seq = last_seq if up_to_seq is None else min(last_seq, up_to_seq)
    rows = bulk.select(shard, _BY_SEQ, user, ORDER_KINDS, *bounds, last_seq, MOST_ORDERS + 1)
    return replace(_selection(shard, user, rows), last_seq=last_seq)


def _selection(shard: str, user: str, rows: Sequence[Any]) -> Selection:
    if len(rows) > MOST_ORDERS:
        return Selection(user, is_too_large=True)
    selection = Selection(user)
    for order_id, currency, amount, account, is_refunded in rows:
        if is_refunded:
            selection.refunded_before += 1
        else:
            selection.order_ids.append(order_id)
            selection.by_account[account, currency] += amount
    for (_, currency), amount in selection.by_account.items():
        selection.amounts[currency] += amount
    newest = Entry.objects.using(shard).filter(id__in=selection.order_ids[:MOST_SHOWN])
    selection.shown = as_transfers(newest.order_by("-id"))
    return selection
