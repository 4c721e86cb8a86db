"""Reads wallets from MySQL."""

from collections import defaultdict
from collections.abc import Collection

import msgspec

from wallet.books import bulk
from wallet.books.keys import recent_keys
from wallet.books.terms import read_terms
from wallet.transfers import Terms, Totals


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

    terms: Terms
    totals: dict[str, Totals] = {}
    keys: list[str] = []


def read_rows(shard: str, users: Collection[str]) -> list[WalletRow]:
    sql = (
        "SELECT `user`, currency, credited, spent, reclaimed, held "
        "FROM wallet_wallet FORCE INDEX (PRIMARY) WHERE `user` IN %s"
    )
    return [WalletRow(*row) for row in bulk.select(shard, sql, tuple(users))]


def read_totals(shard: str, users: Collection[str]) -> dict[str, dict[str, Totals]]:
    """By user, then currency. A user without a wallet has an empty mapping."""
    totals: dict[str, dict[str, Totals]] = defaultdict(dict)
    for row in read_rows(shard, users):
        totals[row.user][row.currency] = row.totals
    return totals


def read_snapshots(shard: str, users: Collection[str]) -> dict[str, Snapshot]:
    terms, totals = read_terms(shard, users), read_totals(shard, users)
    snapshots = {user: Snapshot(terms[user], totals[user]) for user in users}
    for user, key in recent_keys(shard, users):
        snapshots[user].keys.append(key)
    return snapshots
