"""Finds the transfers that have already used an idempotency key."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import QuerySet

from wallet.books import bulk
from wallet.models import DeadLetter, Entry
from wallet.transfers import (
    HOUR_MS,
    KEY_LIFETIME_MS,
    ORDER_KINDS,
    Kind,
    Status,
    Transfer,
    decode_record,
    now_ms,
)

# In the order of Transfer's fields.
TRANSFER_COLUMNS = (
    "id", "kind", "user", "currency", "amount", "account", "key", "content", "at_ms", "room",
    "details", "answered_balance", "journaled", "voided",
)  # fmt: skip
TRANSFER_SQL = f"`{'`, `'.join(TRANSFER_COLUMNS)}`"
SELECT_TRANSFERS = f"SELECT {TRANSFER_SQL} FROM wallet_entry"  # noqa: S608
_BY_KEY = f"{SELECT_TRANSFERS} FORCE INDEX (entry_by_key) WHERE `key` IN %s"

has_dead_letters = bulk.Probe(DeadLetter.objects.all())


def from_row(row: Sequence[Any]) -> Transfer:
    transfer = Transfer(*row[:-2])
    transfer.kind = Kind(transfer.kind)
    transfer.journaled = bool(row[-2])
    transfer.status = Status.VOIDED if row[-1] else Status.CONFIRMED
    return transfer


def as_transfers(entries: QuerySet[Entry]) -> list[Transfer]:
    return [from_row(row) for row in entries.values_list(*TRANSFER_COLUMNS)]


def set_aside_for(shard: str, users: Collection[str]) -> list[Transfer]:
    # There are nearly always none, and asking so is far cheaper than naming a thousand users.
    if not has_dead_letters(shard):
        return []
    letters = DeadLetter.objects.using(shard).filter(user__in=users).exclude(user="")
    return [decode_record(letter.record) for letter in letters]


class UsedKeys:
    """The earlier uses of some transfers' keys, booked or set aside."""

    def __init__(self, shard: str, transfers: Sequence[Transfer]) -> None:
        self._uses: dict[str, list[Transfer]] = defaultdict(list)
        # Dead letters first: one that is booked meanwhile is then seen twice, not never.
        set_aside = set_aside_for(shard, {transfer.user for transfer in transfers})
        rows = bulk.select(shard, _BY_KEY, tuple(transfer.key for transfer in transfers))
        for earlier in (*map(from_row, rows), *set_aside):
            self.add(earlier)

    def add(self, transfer: Transfer) -> None:
        self._uses[transfer.key].append(transfer)

    def before(self, transfer: Transfer) -> Transfer | None:
        """What `transfer` repeats or clashes with, if anything."""
        if transfer.key not in self._uses:
            return None
        rivals = [
            earlier
            for earlier in self._uses[transfer.key]
            if earlier.user == transfer.user
            and (earlier.id == transfer.id or earlier.holds_key_at(transfer.at_ms))
        ]
        return min(
            rivals,
            key=lambda earlier: (
                transfer.journaled and earlier.id != transfer.id,
                earlier.content != transfer.content,
                earlier.status is Status.VOIDED,
            ),
            default=None,
        )


def recent_keys(shard: str, users: Collection[str]) -> list[tuple[str, str]]:
    """Each (user, key) that Redis must know: more than `UsedKeys` would hold against a repeat."""
    set_aside = [(order.user, order.key) for order in set_aside_for(shard, users)]
    since_ms = now_ms() - KEY_LIFETIME_MS - HOUR_MS
    keyed_kinds = (*ORDER_KINDS, Kind.GRANT)
    return [*set_aside, *booked_since(shard, since_ms, users, keyed_kinds, "`user`, `key`")]


def booked_since(
    shard: str, since_ms: int, users: Collection[str], kinds: Collection[Kind], columns: str
) -> Sequence[Any]:
    """Bounded by `seq`, so that it never walks a user's older history."""
    first = bulk.select(
        shard,
        "SELECT seq FROM wallet_entry WHERE booked_ms >= %s ORDER BY booked_ms, seq LIMIT 1",
        since_ms,
    )
    return first and bulk.select(
        shard,
        f"SELECT {columns} FROM wallet_entry WHERE `user` IN %s AND seq >= %s AND kind IN %s",  # noqa: S608
        tuple(users),
        first[0][0],
        tuple(kinds),
    )
