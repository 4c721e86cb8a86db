"""The orders that a refund would cover."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Any

import msgspec

from ops import days
from wallet.books import bulk, feed
from wallet.books.keys import as_transfers
from wallet.models import Entry
from wallet.transfers import HOUR_MS, ORDER_KINDS, Transfer, digest

MOST_ORDERS = 50_000
MOST_SHOWN = 50

_SELECT = (
    "SELECT id, currency, amount, account, "
    "(SELECT 1 FROM wallet_entry AS refund WHERE refund.id = CONCAT(charge.id, 'r')) "
    "FROM wallet_entry AS charge"
)
_ORDERS_OF_USER = "`user` = %s AND kind IN %s AND NOT voided"
_BY_ID = f"{_SELECT} WHERE {_ORDERS_OF_USER} AND id IN %s ORDER BY id DESC"
_BY_TIME = (
    f"{_SELECT} FORCE INDEX (entry_by_user) WHERE {_ORDERS_OF_USER} "
    "AND seq > %s AND at_ms >= %s AND at_ms < %s ORDER BY seq DESC LIMIT %s"
)


class Selection(msgspec.Struct):
    user: str
    order_ids: list[str] = []  # confirmed, and not refunded
    amounts: Counter[str] = msgspec.field(default_factory=Counter)
    by_account: Counter[tuple[str, str]] = msgspec.field(default_factory=Counter)
    refunded_before: int = 0
    is_too_large: bool = False
    shown: list[Transfer] = []

    @property
    def fingerprint(self) -> str:
        return digest(self.user, self.order_ids)


def select_orders(shard: str, user: str, order_ids: Sequence[str]) -> Selection:
    return _selection(shard, user, bulk.select(shard, _BY_ID, user, ORDER_KINDS, tuple(order_ids)))


def select_days(shard: str, user: str, first: date, last: date) -> Selection:
    since_ms, until_ms = days.start_ms(first), days.end_ms(last)
    # An order is booked after it is sent, give or take the difference between two clocks.
    seq = feed.last_seq_before(shard, since_ms - HOUR_MS)
    rows = bulk.select(shard, _BY_TIME, user, ORDER_KINDS, seq, since_ms, until_ms, MOST_ORDERS + 1)
    return _selection(shard, user, rows)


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
