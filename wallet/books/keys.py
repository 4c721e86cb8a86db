"""Finds the transfers that have already used an idempotency key."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db import connections
from django.db.models import QuerySet

from wallet.models import DeadLetter, Entry
from wallet.transfers import (
    HOUR_MS,
    KEY_LIFETIME_MS,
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
_BY_KEY = f"SELECT `{'`, `'.join(TRANSFER_COLUMNS)}` FROM wallet_entry WHERE `key` IN %s"  # noqa: S608


def _from_row(row: Sequence[Any]) -> Transfer:
    transfer = Transfer(*row[:-2])
    transfer.kind = Kind(transfer.kind)
    transfer.journaled = bool(row[-2])
    transfer.status = Status.VOIDED if row[-1] else Status.CONFIRMED
    return transfer


def as_transfers(entries: QuerySet[Entry]) -> list[Transfer]:
    return [_from_row(row) for row in entries.values_list(*TRANSFER_COLUMNS)]


def set_aside_for(shard: str, users: Collection[str]) -> list[Transfer]:
    letters = DeadLetter.objects.using(shard).exclude(user="")
    # There are nearly always none, and asking so is far cheaper than naming a thousand users.
    if not letters.exists():
        return []
    return [decode_record(letter.record) for letter in letters.filter(user__in=users)]


class UsedKeys:
    """The earlier uses of some transfers' keys, booked or set aside."""

    def __init__(self, shard: str, transfers: Sequence[Transfer]) -> None:
        self._uses: dict[str, list[Transfer]] = defaultdict(list)
        # Dead letters first: one that is booked meanwhile is then seen twice, not never.
        set_aside = set_aside_for(shard, {transfer.user for transfer in transfers})
        with connections[shard].cursor() as cursor:
            cursor.execute(_BY_KEY, [tuple(transfer.key for transfer in transfers)])
            for earlier in (*map(_from_row, cursor.fetchall()), *set_aside):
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


def recent_keys(shard: str, users: Collection[str]) -> Iterable[tuple[str, str]]:
    """Each (user, key) that Redis must know: more than `UsedKeys` would hold against a repeat."""
    keys = [(order.user, order.key) for order in set_aside_for(shard, users)]
    recent = booked_since(shard, now_ms() - KEY_LIFETIME_MS - HOUR_MS)
    chosen_by_callers = recent.filter(user__in=users).exclude(kind__in=(Kind.TOPUP, Kind.REFUND))
    return keys + list(chosen_by_callers.values_list("user", "key"))


def booked_since(shard: str, since_ms: int) -> QuerySet[Entry]:
    """Bounded by `seq`, so that a look-up by user never walks the user's older history."""
    entries = Entry.objects.using(shard)
    recent = entries.filter(booked_ms__gte=since_ms).order_by("booked_ms", "seq")
    first_seq = recent.values_list("seq", flat=True).first()
    return entries.none() if first_seq is None else entries.filter(seq__gte=first_seq)
