"""Checks the streamers' sums against the ledger, some quarters of an hour at a time."""

from collections.abc import Iterator

from wallet.audit.findings import Difference, Progress
from wallet.books import earnings, feed
from wallet.books.earnings import Name, Sums
from wallet.books.shards import locked, read_state, snapshot
from wallet.days import QUARTER_MS
from wallet.models import Earning
from wallet.named_locks import named_lock

LAST_QUARTER = 2**31 - 1


def check_earnings(
    shard: str, after_seq: int, progress: Progress, *, repair: bool
) -> Iterator[Difference]:
    """From the quarter in which that entry was booked. A repair adds what is missing."""
    end = read_state(shard).last_seq
    quarter = feed.position_at(shard, after_seq).booked_ms // QUARTER_MS
    # Two runs at once would both add it.
    with named_lock(shard, "earnings"):
        while quarter < LAST_QUARTER:
            seq = feed.last_seq_before(shard, quarter * QUARTER_MS)
            further = (
                feed.position_at(shard, min(seq + earnings.CHUNK, end)).booked_ms // QUARTER_MS
            )
            until = LAST_QUARTER if seq + earnings.CHUNK >= end else max(further, quarter) + 1
            gaps = _gaps(shard, quarter, until)
            if repair and gaps:
                with locked(shard):
                    earnings.add(shard, gaps)
            for (account, currency, *_), gap in gaps.items():
                found = "gifts {:+}, refunds {:+}, shares {:+}".format(*(-figure for figure in gap))
                yield Difference(
                    shard, "earnings", f"{account} {currency}", "the ledger's", found, repair
                )
            progress(f"{shard}: compared the earnings of {seq:,} of {end:,} entries")
            quarter = until


def _gaps(shard: str, quarter: int, until: int) -> dict[Name, Sums]:
    rows = Earning.objects.using(shard).filter(
        booked_quarter__gte=quarter, booked_quarter__lt=until
    )
    with snapshot(shard):
        span = feed.span_of(shard, quarter * QUARTER_MS, until * QUARTER_MS)
        stored = list(rows.values_list(*earnings.COLUMNS))
    gaps = earnings.new_sums()
    for sign, side in ((1, earnings.from_ledger(shard, *span)), (-1, stored)):
        for account, currency, booked, sent, *figures in side:
            gap = gaps[account, currency, booked, sent]
            gap[:] = [old + sign * int(new) for old, new in zip(gap, figures, strict=True)]
    return {name: gap for name, gap in gaps.items() if any(gap)}
