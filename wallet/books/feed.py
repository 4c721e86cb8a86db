"""The committed feed: a shard's entries in commit order, from which other apps learn of money."""

from wallet.books import bulk
from wallet.books.keys import SELECT_TRANSFERS, from_row
from wallet.models import Entry
from wallet.transfers import Transfer

# With statistics from when the table was small, MariaDB would scan and sort all of it.
_BETWEEN = f"{SELECT_TRANSFERS} FORCE INDEX (PRIMARY) WHERE seq BETWEEN %s AND %s ORDER BY seq"


def entries_after(shard: str, seq: int, limit: int) -> list[Transfer]:
    """Their numbers are `seq + 1`, `seq + 2` and so on, without a hole."""
    return [from_row(row) for row in bulk.select(shard, _BETWEEN, seq + 1, seq + limit)]


def last_seq_before(shard: str, booked_ms: int) -> int:
    earlier = Entry.objects.using(shard).filter(booked_ms__lt=booked_ms)
    return earlier.order_by("-booked_ms", "-seq").values_list("seq", flat=True).first() or 0
