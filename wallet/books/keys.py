"""Finds the transfers that have already used an idempotency key."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from wallet.books import bulk, feed
from wallet.books.rows import SELECT_TRANSFERS, from_row
from wallet.models import DeadLetter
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

_BY_KEY = f"{SELECT_TRANSFERS} FORCE INDEX (entry_by_key) WHERE `key` IN %s"

has_dead_letters = bulk.Probe(DeadLetter.objects.all())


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
    return bulk.select(
        shard,
        f"SELECT {columns} FROM wallet_entry FORCE INDEX (entry_by_user) "  # noqa: S608
        f"WHERE `user` IN %s AND kind IN %s AND {feed.WITHIN}",
        tuple(users),
        tuple(kinds),
        *feed.bounds_of(shard, since_ms),
    )
