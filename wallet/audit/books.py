"""Checks a shard's books against its ledger. It reports differences and repairs none."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import F, Max, QuerySet, Sum

from wallet.audit import tallies
from wallet.audit.chunks import chunks_of
from wallet.audit.findings import Coverage, Difference, Progress
from wallet.books import bulk
from wallet.books.carried import CLEARING
from wallet.books.shards import read_state, snapshot
from wallet.books.wallets import WalletRow, read_rows
from wallet.models import Account, DeadLetter, Entry, Opening, Tally, Wallet
from wallet.named_locks import named_lock

CHUNK = 2000
SUM_CHUNK = 100_000

Name = tuple[str, str]  # of a wallet or an account, with its currency


def check_books(
    shard: str, coverage: Coverage, progress: Progress, *, full: bool
) -> Iterator[Difference]:
    """A full check reads the whole ledger; any other, what was booked since the last check."""
    # Two runs at once would add the same entries twice.
    with named_lock(shard, "tallies"):
        if full:
            tallies.start_over(shard)
        yield from tallies.catch_up(shard, coverage, progress)
        for is_account in (False, True):
            if full:
                _flag_everything(shard, is_account=is_account)
            flagged = Tally.objects.using(shard).filter(unchecked=True, is_account=is_account)
            for chunk in chunks_of(flagged, "name", CHUNK):
                # Keeps the untallied tail short, however busy the shard is.
                yield from tallies.catch_up(shard, coverage, lambda _: None)
                yield from _compare(shard, list(chunk), coverage, is_account=is_account)
                progress(f"{shard}: compared {coverage.balances:,} balances")
    yield from _check_sums(shard)


def _flag_everything(shard: str, *, is_account: bool) -> None:
    """Give every balance a tally, so that one with no entry behind it is compared too."""
    rows, field = (Account.objects, "name") if is_account else (Wallet.objects, "user")
    for chunk in chunks_of(rows.using(shard).all(), field, CHUNK):
        bulk.insert(
            shard,
            "wallet_tally",
            ("is_account", "name", "currency", "received", "paid", "unchecked"),
            [(is_account, *name, 0, 0, True) for name in chunk.values_list(field, "currency")],
            or_update="unchecked = TRUE",
        )


def _compare(
    shard: str, flagged: list[Tally], coverage: Coverage, *, is_account: bool
) -> list[Difference]:
    """A tally stays flagged while it differs, so that every later run reports it again."""
    names = {tally.name for tally in flagged}
    if not names:
        return []
    holders = Tally.objects.using(shard).filter(is_account=is_account, name__in=names)
    with snapshot(shard):
        expected = _ledger_sums(shard, holders, is_account=is_account)
        compare = _compare_accounts if is_account else _compare_wallets
        differences = dict(compare(shard, names, expected))
    coverage.balances += len(flagged)
    holders.exclude(name__in=[name for name, _ in differences]).update(unchecked=False)
    return list(differences.values())


def _ledger_sums(
    shard: str, holders: QuerySet[Tally], *, is_account: bool
) -> dict[Name, tuple[int, int]]:
    """Received and paid: the tallies, the entries after their mark, and what was brought here."""
    rows = holders.values_list("name", "currency", "received", "paid")
    sums = {(name, currency): (received, paid) for name, currency, received, paid in rows}
    tail = tallies.sums_sql(is_account=is_account, where="seq > %s")
    for name, currency, received, paid in bulk.select(shard, tail, tallies.mark_of(shard)):
        if before := sums.get((name, currency)):
            sums[name, currency] = (before[0] + int(received), before[1] + int(paid))
    names = {name for name, _ in sums}
    for name, received, paid in _openings(shard, names, is_account=is_account):
        if before := sums.get(name):
            sums[name] = (before[0] + int(received), before[1] + int(paid))
    return sums


def _openings(shard: str, names: set[str], *, is_account: bool) -> Iterator[tuple[Name, int, int]]:
    """What wallets brought from other shards, and the clearing account gave for it."""
    openings, gone = Opening.objects.using(shard), F("spent") + F("reclaimed")
    if not is_account:
        own = openings.filter(user__in=names).values_list("user", "currency", "credited", gone)
        yield from (((user, currency), got, gave) for user, currency, got, gave in own)
    elif CLEARING in names:
        for chunk in chunks_of(openings.all(), "user", SUM_CHUNK):
            sums = chunk.values_list("currency").annotate(got=Sum(gone), gave=Sum("credited"))
            yield from (((CLEARING, currency), got, gave) for currency, got, gave in sums)


def _compare_wallets(
    shard: str, users: set[str], expected: dict[Name, tuple[int, int]]
) -> Iterator[tuple[Name, Difference]]:
    wallets = {(row.user, row.currency): row for row in read_rows(shard, users)}
    letters = DeadLetter.objects.using(shard).filter(user__in=users).values_list("user", "currency")
    holds = {(user, currency): held for user, currency, held in letters.annotate(Sum("held"))}
    for name, (received, paid) in expected.items():
        row = wallets.get(name) or WalletRow(*name)
        should = (received, paid, holds.get(name, 0))
        does = (row.credited, row.spent + row.reclaimed, row.held)
        if should != does:
            text = "credited {}, spent {}, held {}".format
            yield name, Difference(shard, "wallet", " ".join(name), text(*should), text(*does))


def _compare_accounts(
    shard: str, names: set[str], expected: dict[Name, tuple[int, int]]
) -> Iterator[tuple[Name, Difference]]:
    accounts = Account.objects.using(shard).filter(name__in=names)
    balances = {(account.name, account.currency): account.balance for account in accounts}
    for name, (received, paid) in expected.items():
        should, does = received - paid, balances.get(name, 0)
        if should != does:
            yield name, Difference(shard, "account", " ".join(name), str(should), str(does))


def _check_sums(shard: str) -> Iterator[Difference]:
    sides = (
        (Wallet.objects.using(shard), "user", F("credited") - F("spent") - F("reclaimed")),
        (Account.objects.using(shard), "name", F("balance")),
    )
    sums: Counter[str] = Counter()
    with snapshot(shard):
        for rows, field, balance in sides:
            for chunk in chunks_of(rows.all(), field, SUM_CHUNK):
                sums.update(dict(chunk.values_list("currency").annotate(total=Sum(balance))))
        counted = read_state(shard).last_seq
        last = max(Entry.objects.using(shard).aggregate(last=Max("seq", default=0))["last"], 0)
    for currency, total in sums.items():
        if total:
            yield Difference(shard, "zero_sum", currency, "0", str(total))
    if last != counted:
        yield Difference(shard, "feed", "last entry", str(counted), str(last))
