"""What each streamer has been given on this shard, and their share of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from wallet.books import bulk
from wallet.days import QUARTER_MS
from wallet.transfers import STREAMER, Kind, Transfer, time_in

# An account, a currency, and the quarters of booking and of sending.
Name = tuple[str, str, int, int]
# Gifts, refunds and shares.
Sums = list[int]

COLUMNS = ("account", "currency", "booked_quarter", "sent_quarter", "gifts", "refunds", "shares")
CHUNK = 100_000

_SHARE_IN = "IF(JSON_VALID({0}.details), JSON_EXTRACT({0}.details, '$.share_bps'), 0)".format
# The basis points of the row `entry`, as the ledger itself has them: a refund has its gift's.
SHARE_SQL = f"""COALESCE(CAST(CASE entry.kind
    WHEN 'gift' THEN {_SHARE_IN("entry")}
    WHEN 'refund' THEN (
      SELECT {_SHARE_IN("charge")} FROM wallet_entry AS charge WHERE charge.id = LEFT(entry.id, 30))
    END AS SIGNED), 0)"""  # noqa: S608
_FROM_LEDGER = f"""
    SELECT account, currency, booked_ms DIV {QUARTER_MS},
      CAST(CONV(LEFT(id, 11), 16, 10) AS SIGNED) DIV {QUARTER_MS},
      SUM(IF(kind = 'gift', amount, 0)), SUM(IF(kind = 'gift', 0, amount)),
      SUM(IF(kind = 'gift', amount, -amount) * {SHARE_SQL})
    FROM wallet_entry AS entry FORCE INDEX (PRIMARY)
    WHERE seq > %s AND seq <= %s AND NOT voided AND account LIKE '{STREAMER}%%'
    GROUP BY 1, 2, 3, 4"""  # noqa: S608


class _Shared(msgspec.Struct, gc=False):
    share_bps: int = 0


_decode_share = msgspec.json.Decoder(_Shared).decode


def new_sums() -> dict[Name, Sums]:
    return defaultdict(lambda: [0, 0, 0])


def count(sums: dict[Name, Sums], transfer: Transfer, booked_ms: int) -> None:
    try:
        shares = transfer.amount * _decode_share(transfer.details).share_bps
    except msgspec.DecodeError:
        shares = 0  # a damaged order is still booked
    quarters = booked_ms // QUARTER_MS, time_in(transfer.id) // QUARTER_MS
    own = sums[transfer.account, transfer.currency, *quarters]
    if transfer.kind is Kind.GIFT:
        own[0] += transfer.amount
        own[2] += shares
    else:
        own[1] += transfer.amount
        own[2] -= shares


def add(shard: str, sums: Mapping[Name, Sequence[int]]) -> None:
    """Expects the shard's lock."""
    bulk.insert(
        shard,
        "wallet_earning",
        COLUMNS,
        [(*name, *figures) for name, figures in sums.items()],
        or_update="gifts = gifts + VALUES(gifts), refunds = refunds + VALUES(refunds), "
        "shares = shares + VALUES(shares)",
    )


def from_ledger(shard: str, seq: int, last_seq: int) -> Iterator[Sequence[Any]]:
    """Rows like the table's, worked out in SQL alone. A name may come more than once."""
    for start in range(seq, last_seq, CHUNK):
        yield from bulk.select(shard, _FROM_LEDGER, start, min(start + CHUNK, last_seq))


def as_coins(shares: Decimal | int) -> Decimal:
    """Exact, and without trailing zeros."""
    whole, fraction = divmod(abs(int(shares)), 10_000)
    return Decimal(f"{'-' * (shares < 0)}{whole}.{fraction:04}".rstrip("0").rstrip("."))
