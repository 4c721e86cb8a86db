"""Entries with their place in the ledger, for people to read."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from wallet.books import bulk, carried, feed
from wallet.books.feed import LATEST
from wallet.books.history import mark_refunded
from wallet.books.rows import TRANSFER_SQL, from_row
from wallet.transfers import Transfer

CHUNK = 1000

_SELECT = f"SELECT seq, balance, ABS(booked_ms), {TRANSFER_SQL} FROM wallet_entry"  # noqa: S608
_OF_USER = (
    f"{_SELECT} FORCE INDEX (entry_by_user) WHERE `user` = %s AND seq <= %s "
    "ORDER BY seq DESC LIMIT %s"
)
_BETWEEN = f"{_SELECT} FORCE INDEX (PRIMARY) WHERE seq BETWEEN %s AND %s ORDER BY seq"


class Line(NamedTuple):
    seq: int
    balance: int  # the wallet's, after this entry
    booked_ms: int
    transfer: Transfer


def lines_of(shard: str, user: str, *, up_to_seq: int = LATEST, limit: int = CHUNK) -> list[Line]:
    """Newest first, voided orders included."""
    lines = _select(shard, _OF_USER, user, up_to_seq, limit)
    mark_refunded(shard, [line.transfer for line in lines])
    return lines


def last_seq_of(shard: str, user: str, before_ms: int) -> int:
    """The `up_to_seq` for what was booked before that time, here or on an earlier shard."""
    seq = feed.last_seq_before(shard, before_ms)
    is_here = any(line.seq > 0 for line in _select(shard, _OF_USER, user, seq, 1))
    return seq if is_here else carried.last_seq_before(before_ms)


def all_lines_of(shard: str, user: str) -> Iterator[Line]:
    up_to_seq = LATEST
    while lines := lines_of(shard, user, up_to_seq=up_to_seq):
        yield from lines
        up_to_seq = lines[-1].seq - 1


def lines_after(shard: str, seq: int, last_seq: int) -> Iterator[Line]:
    for first in range(seq + 1, last_seq + 1, CHUNK):
        yield from _select(shard, _BETWEEN, first, min(first + CHUNK - 1, last_seq))


def _select(shard: str, sql: str, *arguments: Any) -> list[Line]:
    rows = bulk.select(shard, sql, *arguments)
    return [Line(row[0], row[1], row[2], from_row(row[3:])) for row in rows]
