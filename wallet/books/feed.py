"""The committed feed: a shard's entries in commit order, from which other apps learn of money."""

from typing import NamedTuple

from wallet.books import bulk, carried, recent
from wallet.books.rows import SELECT_TRANSFERS, from_row
from wallet.transfers import Transfer

# An order is booked after it is sent, give or take the difference between two clocks.
CLOCK_SKEW_MS = 60_000

# With statistics from when the table was small, MariaDB would scan and sort all of it.
_BETWEEN = f"{SELECT_TRANSFERS} FORCE INDEX (PRIMARY) WHERE seq BETWEEN %s AND %s ORDER BY seq"
_ENDS = "SELECT seq, booked_ms, id FROM wallet_entry FORCE INDEX (PRIMARY) WHERE seq IN %s"
_LAST_BEFORE = (
    "SELECT seq FROM wallet_entry FORCE INDEX (entry_by_time) "
    "WHERE booked_ms >= 0 AND booked_ms < %s ORDER BY booked_ms DESC, seq DESC LIMIT 1"
)

# Bounds a user's entries by `seq`, so that no query walks their older history. See `bounds_of`.
WITHIN = "(seq > %s AND seq <= %s OR seq > %s AND seq <= %s)"
LATEST = 2**62


class Position(NamedTuple):
    """A reader's place. A restored ledger uses numbers again, so the time goes with the number.

    With no number, it stands for a time: reading goes on with what was booked from then.
    """

    seq: int = 0
    booked_ms: int = 0


def position_at(shard: str, seq: int) -> Position:
    found = bulk.select(shard, "SELECT booked_ms FROM wallet_entry WHERE seq = %s", seq)
    return Position(seq, found[0][0]) if found else Position()


def is_intact(shard: str, position: Position) -> bool:
    return position_at(shard, position.seq) == position


def seq_of(shard: str, position: Position) -> int:
    """The number after which to read on."""
    return (
        position.seq if is_intact(shard, position) else last_seq_before(shard, position.booked_ms)
    )


def entries_after(shard: str, seq: int, limit: int) -> list[Transfer]:
    """Their numbers are `seq + 1`, `seq + 2` and so on, without a hole."""
    entries: list[Transfer] = []
    for run in _intact_runs(shard, seq, seq + limit):
        entries += _fetch(shard, seq + len(entries), run.after_seq)
        entries += run.entries[seq + len(entries) - run.after_seq : seq + limit - run.after_seq]
    return entries + _fetch(shard, seq + len(entries), seq + limit)


def _intact_runs(shard: str, seq: int, last_seq: int) -> list[recent.Run]:
    runs = recent.runs_within(shard, seq, last_seq)
    ends = tuple(run.last_seq for run in runs)
    booked = set(bulk.select(shard, _ENDS, ends)) if ends else set()
    return [run for run in runs if (run.last_seq, run.booked_ms, run.entries[-1].id) in booked]


def _fetch(shard: str, seq: int, last_seq: int) -> list[Transfer]:
    rows = bulk.select(shard, _BETWEEN, seq + 1, last_seq) if seq < last_seq else ()
    return [from_row(row) for row in rows]


def last_seq_before(shard: str, booked_ms: int) -> int:
    found = bulk.select(shard, _LAST_BEFORE, booked_ms)
    return int(found[0][0]) if found else 0


def last_seq_sent_before(shard: str, at_ms: int) -> int:
    """Whatever was sent from that time on has a higher number."""
    return last_seq_before(shard, at_ms - CLOCK_SKEW_MS)


def span_of(shard: str, since_ms: int, until_ms: int) -> tuple[int, int]:
    """What was booked in that time lies after the first number, up to the second."""
    return last_seq_before(shard, since_ms), last_seq_before(shard, until_ms)


def bounds_of(shard: str, since_ms: int, until_ms: int | None = None) -> tuple[int, int, int, int]:
    """The arguments of `WITHIN`: what was booked in that time elsewhere, then here."""
    until = LATEST if until_ms is None else last_seq_before(shard, until_ms)
    return (
        carried.last_seq_before(since_ms),
        carried.last_seq_before(LATEST if until_ms is None else until_ms),
        last_seq_before(shard, since_ms),
        until,
    )
