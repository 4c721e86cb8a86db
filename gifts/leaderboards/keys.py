"""All boards belong to one generation. A new one starts empty, and is filled from the ledger.

<prefix>marks    hash  shard -> how far its ledger is counted
<prefix>current  set   the shards that have caught up with the present
<prefix>whole    set   the shards whose past is counted too
<prefix>names    hash  user -> the name on their latest gift
<prefix><board>  zset  user -> amount; for the top rooms, room -> amount
"""

import secrets
from typing import Literal

from django.conf import settings
from django.utils.encoding import force_str

from gifts.bus import blocking_bus
from wallet import days
from wallet.days import Period

Span = Literal["hour", "day", "week", "all"]

SPANS: tuple[Span, ...] = ("hour", "day", "week", "all")
ALL_ROOMS = "*"  # no room has this id
GENERATION = "giftroom:boards"
RETIRED = "giftroom:boards-retired"


def period_of(span: Span, at_ms: int) -> tuple[str, int]:
    """Its name, and when it ends: 0 is never."""
    if span == "all":
        return span, 0
    starts_ms, ends_ms = days.bounds(Period(span), at_ms)
    return f"{span}{starts_ms // 1000}", ends_ms


def board_of(room: str, currency: str, period: str) -> str:
    return f"{room} {currency} {period}"


def current_prefix() -> str:
    """Periods follow the time zone, so another one starts a new generation."""
    if not blocking_bus().exists(GENERATION):
        blocking_bus().set(GENERATION, _new_prefix(), nx=True)
    prefix = force_str(blocking_bus().get(GENERATION) or "")
    return prefix if prefix.endswith(f":{settings.TIME_ZONE}:") else start_over()


def start_over() -> str:
    prefix = _new_prefix()
    if old := blocking_bus().set(GENERATION, prefix, get=True):
        blocking_bus().sadd(RETIRED, force_str(old))
    return prefix


def _new_prefix() -> str:
    return f"giftroom:boards:{secrets.token_hex(4)}:{settings.TIME_ZONE}:"


def delete_retired() -> None:
    for prefix in blocking_bus().smembers(RETIRED):
        cursor = None
        while cursor != 0:
            cursor, keys = blocking_bus().scan(cursor or 0, force_str(prefix) + "*", 2000)
            if keys:
                blocking_bus().unlink(*keys)
        blocking_bus().srem(RETIRED, prefix)
