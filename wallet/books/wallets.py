"""Reads wallets from MySQL."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import msgspec

from wallet.books import bulk
from wallet.books.keys import recent_keys
from wallet.books.terms import Allowance, Bar, read_allowances, read_terms
from wallet.transfers import Totals


class WalletRow(msgspec.Struct, gc=False):
    user: str
    currency: str
    credited: int = 0
    spent: int = 0
    reclaimed: int = 0
    held: int = 0

    @property
    def booked_balance(self) -> int:
        return self.credited - self.spent - self.reclaimed

    @property
    def totals(self) -> Totals:
        """As Redis counts it: coins held for a dead letter were spent there."""
        return Totals(self.credited, self.spent + self.held, self.reclaimed)


class Snapshot(msgspec.Struct, array_like=True):
    """What Redis is told about one user."""

    terms_version: int
    bar: Bar
    allowances: list[Allowance]
    totals: dict[str, Totals] = {}
    keys: list[str] = []


_SELECT = (
    "SELECT `user`, currency, credited, spent, reclaimed, held "
    "FROM wallet_wallet FORCE INDEX (PRIMARY)"
)


def read_rows(shard: str, users: Collection[str]) -> list[WalletRow]:
    return [
        WalletRow(*row) for row in bulk.select(shard, f"{_SELECT} WHERE `user` IN %s", tuple(users))
    ]


def all_rows(shard: str) -> Iterator[WalletRow]:
    """Those that have left the shard, or are still arriving, are among them."""
    sql = f"{_SELECT} WHERE `user` > %s OR (`user` = %s AND currency > %s) ORDER BY 1, 2 LIMIT 2000"
    user = currency = ""
    while rows := bulk.select(shard, sql, user, user, currency):
        yield from (WalletRow(*row) for row in rows)
        user, currency = rows[-1][:2]


def read_totals(shard: str, users: Collection[str]) -> dict[str, dict[str, Totals]]:
    """By user, then currency. A user without a wallet has an empty mapping."""
    totals: dict[str, dict[str, Totals]] = defaultdict(dict)
    for row in read_rows(shard, users):
        totals[row.user][row.currency] = row.totals
    return totals


def snapshots_of_terms(shard: str, users: Collection[str]) -> dict[str, Snapshot]:
    terms = read_terms(shard, users)
    allowances = read_allowances(shard, terms)
    return {u: Snapshot(terms[u].version, terms[u].bar, allowances[u]) for u in users}


def read_snapshots(shard: str, users: Collection[str]) -> dict[str, Snapshot]:
    snapshots = snapshots_of_terms(shard, users)
    for row in read_rows(shard, users):
        snapshots[row.user].totals[row.currency] = row.totals
    for user, key in recent_keys(shard, users):
        snapshots[user].keys.append(key)
    return snapshots
