"""Transfers as the ledger's table holds them."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import QuerySet

from wallet.books import bulk
from wallet.models import Entry
from wallet.transfers import Kind, Status, Transfer

# In the order of Transfer's fields.
TRANSFER_COLUMNS = (
    "id", "kind", "user", "currency", "amount", "account", "key", "content", "at_ms", "room",
    "details", "answered_balance", "journaled", "voided",
)  # fmt: skip
ENTRY_COLUMNS = (*TRANSFER_COLUMNS, "seq", "balance", "booked_ms")
TRANSFER_SQL = f"`{'`, `'.join(TRANSFER_COLUMNS)}`"
SELECT_TRANSFERS = f"SELECT {TRANSFER_SQL} FROM wallet_entry"  # noqa: S608


def seqs_of(shard: str, ids: Collection[str]) -> dict[str, int]:
    """Of those transfers that are booked."""
    sql = "SELECT id, seq FROM wallet_entry WHERE id IN %s"
    return dict(bulk.select(shard, sql, tuple(ids))) if ids else {}


def from_row(row: Sequence[Any]) -> Transfer:
    transfer = Transfer(*row[:-2])
    transfer.kind = Kind(transfer.kind)
    transfer.journaled = bool(row[-2])
    transfer.status = Status.VOIDED if row[-1] else Status.CONFIRMED
    return transfer


def as_transfers(entries: QuerySet[Entry]) -> list[Transfer]:
    return [from_row(row) for row in entries.values_list(*TRANSFER_COLUMNS)]
