"""What each user may spend. It commits here first, and reaches Redis through the outbox."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Any

import msgspec

from wallet import days, refusals
from wallet.books import bulk, feed
from wallet.books.shards import locked, note_amendments
from wallet.days import Period
from wallet.models import Mode, OutboxItem, Restriction
from wallet.refusals import Moving, Refusal
from wallet.transfers import ORDER_KINDS, bucket_of, now_ms

CAPPED_PERIODS = (Period.DAY, Period.MONTH)

Caps = dict[Period, dict[str, int]]

_OF_USERS = (
    "SELECT `user`, version, frozen, banned, caps FROM wallet_restriction FORCE INDEX (PRIMARY) "
    "WHERE `user` IN %s"
)
# One statement, so that the totals and the entries are of one moment.
_SPENDING = f"""
    SELECT `user`, currency, spent, held, COALESCE(since, 0)
    FROM wallet_wallet FORCE INDEX (PRIMARY) LEFT JOIN (
      SELECT `user`, currency, SUM(amount) AS since FROM wallet_entry FORCE INDEX (entry_by_user)
      WHERE `user` IN %s AND {feed.WITHIN} AND at_ms >= %s AND kind IN %s AND NOT voided
      GROUP BY `user`, currency
    ) AS sums USING (`user`, currency) WHERE `user` IN %s"""  # noqa: S608


class Bar(StrEnum):
    NONE = ""
    FROZEN = "frozen"
    BANNED = "banned"

    @property
    def refusal(self) -> Refusal:
        return refusals.wallet_frozen() if self is Bar.FROZEN else refusals.banned()


class Terms(msgspec.Struct, gc=False):
    """Of two copies, the one with the higher version stands."""

    version: int = 0
    frozen: bool = False
    banned: bool = False
    caps: Caps = {}

    @property
    def bar(self) -> Bar:
        return Bar.FROZEN if self.frozen else Bar.BANNED if self.banned else Bar.NONE


class Allowance(msgspec.Struct, array_like=True):
    """A cap in its current period. What is used of it is the wallet's `spent` less `base`."""

    currency: str
    period: Period
    most: int
    ends_ms: int
    base: int
    used: int  # as far as MySQL knows


def read_terms(shard: str, users: Collection[str]) -> dict[str, Terms]:
    """A user without a row has the default terms."""
    terms: dict[str, Terms] = defaultdict(Terms)
    for user, version, frozen, banned, caps in bulk.select(shard, _OF_USERS, tuple(users)):
        terms[user] = Terms(version, bool(frozen), bool(banned), _decode_caps(caps))
    return terms


_decode_caps = msgspec.json.Decoder(Caps).decode


def read_allowances(shard: str, terms: Mapping[str, Terms]) -> dict[str, list[Allowance]]:
    """Costs nothing for users without caps."""
    allowances: dict[str, list[Allowance]] = defaultdict(list)
    for period in CAPPED_PERIODS:
        if capped := {user: caps for user, own in terms.items() if (caps := own.caps.get(period))}:
            starts_ms, ends_ms = days.bounds(period, now_ms())
            spending = _spending_since(shard, capped, starts_ms)
            for user, caps in capped.items():
                allowances[user] += [
                    Allowance(
                        currency, period, most, ends_ms, *spending.get((user, currency), (0, 0))
                    )
                    for currency, most in caps.items()
                ]
    return allowances


def _spending_since(
    shard: str, users: Collection[str], since_ms: int
) -> dict[tuple[str, str], tuple[int, int]]:
    """What each wallet had spent before, and has since. Held coins count as spent since."""
    bounds, names = feed.bounds_of(shard, since_ms - feed.CLOCK_SKEW_MS), tuple(users)
    rows = bulk.select(shard, _SPENDING, names, *bounds, since_ms, ORDER_KINDS, names)
    return {
        (user, currency): (spent - int(since), int(since) + held)
        for user, currency, spent, held, since in rows
    }


def change_terms(shard: str, user: str, changes: Mapping[str, Any]) -> None:
    with locked(shard) as state:
        if bucket_of(user) not in state.served:
            raise Moving
        note_amendments(state, [user])
        restriction, _ = Restriction.objects.using(shard).get_or_create(user=user)
        for name, value in changes.items():
            setattr(restriction, name, value)
        # From the clock, so that it outranks what Redis kept from before a restore.
        restriction.version = max(restriction.version + 1, now_ms())
        restriction.save()
        if state.mode == Mode.CACHED:
            OutboxItem.objects.using(shard).create(user=user)
