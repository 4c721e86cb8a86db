"""Copies a move's rows to its target, and reads each back before it commits.

The target does not serve these buckets yet, so any step may be repeated.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.db.models import Model, QuerySet

from wallet.books import bulk, carried
from wallet.books.ledger import add_to_accounts
from wallet.books.rows import ENTRY_COLUMNS, TRANSFER_SQL
from wallet.books.shards import locked
from wallet.books.wallets import read_rows
from wallet.models import Amendment, Arrival, Opening, PaymentClaim, Restriction, Wallet
from wallet.rebalancing.plan import CannotMove, Move
from wallet.transfers import BUCKETS, ORDER_KINDS, Kind, bucket_of, time_in

CHUNK = 2000

_ENTRIES = "wallet_entry FORCE INDEX (PRIMARY)"
_SELECT = f"SELECT {TRANSFER_SQL}, seq, balance, booked_ms FROM {_ENTRIES}"  # noqa: S608
_BETWEEN = "WHERE seq > %s AND seq <= %s"
_IN_BUCKETS = f"{_SELECT} {_BETWEEN} AND CRC32(`user`) MOD {BUCKETS} IN %s ORDER BY seq"
_EDGE = f"SELECT seq FROM {_ENTRIES} {_BETWEEN} ORDER BY seq LIMIT %s, 1"  # noqa: S608
_MAY_STAY = (*ORDER_KINDS, Kind.REFUND)


class Table(NamedTuple):
    model: type[Model]
    key: str  # it decides the bucket
    others: tuple[str, ...]

    def rows(self, shard: str, keys: Collection[str]) -> list[dict[str, Any]]:
        found = self.model._default_manager.using(shard).filter(**{f"{self.key}__in": keys})
        return list(found.order_by("pk").values(self.key, *self.others))

    def keys(self, shard: str) -> Iterator[list[str]]:
        keys = self.model._default_manager.using(shard).values_list(self.key, flat=True)
        last = ""
        while some := list(keys.filter(**{f"{self.key}__gt": last}).order_by(self.key)[:CHUNK]):
            yield some
            last = some[-1]


WALLETS = Table(Wallet, "user", ("currency", "credited", "spent", "reclaimed"))
OPENINGS = WALLETS._replace(model=Opening)
RESTRICTIONS = Table(Restriction, "user", ("version", "frozen", "banned", "caps"))
CLAIMS = Table(PaymentClaim, "payment_id", ("record",))


def entries_between(move: Move, seq: int, last_seq: int) -> Sequence[Any]:
    return bulk.select(move.source, _IN_BUCKETS, seq, last_seq, tuple(move.buckets))


def copy_next_entries(move: Move, arrival: Arrival, last_seq: int) -> list[str]:
    """Take `arrival` a chunk towards that entry. Returns the user of each entry on the way."""
    edge = bulk.select(move.source, _EDGE, arrival.copied_to, last_seq, CHUNK - 1)
    upper = edge[0][0] if edge else last_seq
    rows = entries_between(move, arrival.copied_to, upper)
    copies = [
        _copy_of(row, arrival.ticks)
        for row in rows
        if row[1] not in _MAY_STAY or time_in(row[0]) >= arrival.orders_from_ms
    ]
    with _writing_to(move, arrival) as own:
        own.update(copied_to=upper, ticks=arrival.ticks)
        if copies:
            bulk.insert(move.target, "wallet_entry", ENTRY_COLUMNS, copies)
            seqs = tuple(copy[-3] for copy in copies)
            stored = bulk.select(move.target, f"{_SELECT} WHERE seq IN %s", seqs)
            _expect_same(move, "entries", set(stored), set(copies))
    arrival.copied_to = upper
    return [row[2] for row in rows]


@contextmanager
def _writing_to(move: Move, arrival: Arrival) -> Iterator[QuerySet[Arrival]]:
    """The target's lock, unless another process has taken the move over."""
    own = Arrival.objects.using(move.target).filter(pk=arrival.pk)
    with locked(move.target):
        if not own.filter(mover=arrival.mover, is_complete=False).exists():
            raise CannotMove("Another process is moving these buckets.")
        yield own


def _copy_of(row: Sequence[Any], ticks: dict[str, int]) -> tuple[Any, ...]:
    *transfer, _, balance, booked_ms = row
    bucket = bucket_of(row[2])
    tick = ticks[str(bucket)] = carried.tick_after(ticks.get(str(bucket), 0), abs(booked_ms))
    return (*transfer, carried.seq_at(tick, bucket), balance, -abs(booked_ms))


def copy_rows(move: Move, arrival: Arrival, table: Table, keys: Collection[str]) -> int:
    """As they are now. Returns how many there were."""
    buckets = set(move.buckets)
    keys = {key for key in keys if bucket_of(key) in buckets}
    rows = table.rows(move.source, keys)
    if rows:
        with _writing_to(move, arrival):
            if table is WALLETS:
                _clear(move.target, keys, rows)
                _store(move, OPENINGS, keys, rows)
            _store(move, table, keys, rows)
    return len(rows)


def copy_amendments(move: Move, arrival: Arrival) -> int:
    amendments = Amendment.objects.using(move.source)
    names = dict(amendments.order_by("pk").values_list("pk", "name")[:CHUNK])
    for table in (RESTRICTIONS, CLAIMS):
        copy_rows(move, arrival, table, names.values())
    amendments.filter(pk__in=names).delete()
    return len(names)


def _clear(shard: str, users: Collection[str], wallets: list[dict[str, Any]]) -> None:
    """The clearing account gives what the wallets gain, so the books still sum to zero."""
    changes: Counter[str] = Counter()
    for old in read_rows(shard, users):
        changes[old.currency] += old.booked_balance
    for new in wallets:
        changes[new["currency"]] -= new["credited"] - new["spent"] - new["reclaimed"]
    add_to_accounts(shard, {(carried.CLEARING, name): n for name, n in changes.items()})


def _store(move: Move, table: Table, keys: Collection[str], rows: list[dict[str, Any]]) -> None:
    table.model._default_manager.using(move.target).bulk_create(
        [table.model(**row) for row in rows],
        update_conflicts=True,
        update_fields=[name for name in table.others if name != "currency"],
    )
    _expect_same(move, table.model._meta.db_table, table.rows(move.target, keys), rows)


def _expect_same(move: Move, what: str, stored: object, original: object) -> None:
    if stored != original:
        raise CannotMove(f"The copy of {what} on {move.target} differs from {move.source}'s.")
