"""Adds the ledger up on its own, in SQL and in chunks, sharing no logic with `apply`."""

from collections.abc import Iterator

from django.db import connections, transaction

from wallet.audit.findings import Coverage, Difference, Progress
from wallet.books.shards import read_state
from wallet.models import Entry, TallyMark

CHUNK = 10_000

_LEAVES_WALLET = "kind IN ('gift', 'debit', 'adjust_down', 'chargeback')"
_TAKEN = f"SUM(IF({_LEAVES_WALLET}, amount, 0))"
_CREDITED = f"SUM(IF({_LEAVES_WALLET}, 0, amount))"


def sums_sql(*, is_account: bool, where: str) -> str:
    """Selects name, currency, received and paid for the wallets or accounts of some entries."""
    name = "account" if is_account else "`user`"
    received, paid = (_TAKEN, _CREDITED) if is_account else (_CREDITED, _TAKEN)
    return (
        f"SELECT {name} AS holder, currency AS unit, {received} AS got, {paid} AS gave "  # noqa: S608
        f"FROM wallet_entry WHERE NOT voided AND {where} GROUP BY {name}, currency"
    )


def mark_of(shard: str) -> int:
    return TallyMark.objects.using(shard).get().seq


def start_over(shard: str) -> None:
    """Without a mark, the next `catch_up` throws the tallies away."""
    TallyMark.objects.using(shard).all().delete()


def catch_up(shard: str, coverage: Coverage, progress: Progress) -> Iterator[Difference]:
    """Add the entries that have come since the mark, and flag every tally that they touch."""
    if not TallyMark.objects.using(shard).exists():
        # Not TRUNCATE, which would break a backup that is being taken.
        with connections[shard].cursor() as cursor:
            while cursor.execute("DELETE FROM wallet_tally LIMIT %s", [CHUNK]):
                pass
        TallyMark.objects.using(shard).create()
    mark, end = mark_of(shard), read_state(shard).last_seq
    while mark < end:
        upper = min(mark + CHUNK, end)
        count = Entry.objects.using(shard).filter(seq__gt=mark, seq__lte=upper).count()
        if count != upper - mark:
            yield Difference(shard, "feed", f"{mark + 1}-{upper}", str(upper - mark), str(count))
        with transaction.atomic(using=shard), connections[shard].cursor() as cursor:
            for is_account in (False, True):
                sums = sums_sql(is_account=is_account, where="seq > %s AND seq <= %s")
                cursor.execute(
                    "INSERT INTO wallet_tally "  # noqa: S608
                    "(is_account, name, currency, received, paid, unchecked) "
                    f"SELECT %s, holder, unit, got, gave, TRUE FROM ({sums}) AS sums "
                    "ON DUPLICATE KEY UPDATE "
                    "received = received + got, paid = paid + gave, unchecked = TRUE",
                    [is_account, mark, upper],
                )
            TallyMark.objects.using(shard).update(seq=upper)
        coverage.entries += count
        mark = upper
        progress(f"{shard}: added up {mark:,} of {end:,} entries")
