"""A user who moves to another shard takes along copies of their entries.

The copies lie in the ledger's table, so every look-up by id, key or user finds them. Their `seq`
and `booked_ms` are below zero, so the feed and every sum over the ledger pass them by.
A copy's `seq` is its time, a count within that millisecond, and its bucket.
"""

from wallet.transfers import BUCKETS

# The other leg of the coins that wallets arrive with.
CLEARING = "moved"

BEFORE_ALL = -(2**63)
_TICKS_PER_MS = 2048


def tick_after(previous: int, booked_ms: int) -> int:
    return max(previous + 1, booked_ms * _TICKS_PER_MS)


def seq_at(tick: int, bucket: int) -> int:
    return BEFORE_ALL + tick * BUCKETS + bucket


def last_seq_before(booked_ms: int) -> int:
    """Copies of what was booked from that time on have a higher number."""
    return min(seq_at(max(booked_ms * _TICKS_PER_MS, 1), 0), 0) - 1
