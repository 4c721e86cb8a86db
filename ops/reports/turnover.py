"""Adds each shard's ledger up by day, so that a report reads a few rows however long that is."""

from collections import Counter
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Sum

from ops.models import Turnover, TurnoverMark
from wallet import days
from wallet.audit.findings import Difference
from wallet.books import bulk, feed
from wallet.books.carried import CLEARING
from wallet.books.earnings import SHARE_SQL, as_coins
from wallet.books.feed import Position
from wallet.books.shards import read_state, snapshot
from wallet.days import QUARTER_MS
from wallet.models import Account
from wallet.transfers import OUTGOING_KINDS

BATCH = 50_000
VOIDED = "voided"

_SUMS = f"""
    SELECT booked_ms DIV {QUARTER_MS}, currency, IF(voided, '{VOIDED}', kind),
      CASE
        WHEN kind IN ('topup', 'chargeback') THEN SUBSTRING(account, LENGTH('topups:') + 1)
        WHEN kind = 'refund' THEN IF(account = 'sales', 'debit', 'gift')
        ELSE '' END,
      COUNT(*), SUM(amount), SUM(amount * {SHARE_SQL})
    FROM wallet_entry AS entry FORCE INDEX (PRIMARY) WHERE seq > %s AND seq <= %s
    GROUP BY 1, 2, 3, 4"""  # noqa: S608
_ADD = """
    INSERT INTO ops_turnover (shard, day, currency, kind, source, entries, amount, shares)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s)
    ON DUPLICATE KEY UPDATE entries = entries + VALUES(entries),
      amount = amount + VALUES(amount), shares = shares + VALUES(shares)"""


class Sums(NamedTuple):
    day: date
    currency: str
    kind: str
    source: str
    entries: int
    amount: Decimal
    shares: Decimal


def sign_of(kind: str) -> int:
    """What a kind does to the coins in wallets."""
    return 0 if kind == VOIDED else -1 if kind in OUTGOING_KINDS else 1


def add_up(shard: str) -> bool:
    """Take the next entries in, and say whether there are more. Any number may do so at once."""
    mark, _ = TurnoverMark.objects.get_or_create(shard=shard)
    is_restored = not feed.is_intact(shard, Position(mark.seq, mark.booked_ms))
    if is_restored or mark.time_zone != settings.TIME_ZONE:
        start_over(shard)
        return True
    last_seq = read_state(shard).last_seq
    seq = min(mark.seq + BATCH, last_seq)
    if seq <= mark.seq:
        return False
    sums, last = _sums_between(shard, mark.seq, seq), feed.position_at(shard, seq)
    unmoved = TurnoverMark.objects.filter(shard=shard, seq=mark.seq, time_zone=mark.time_zone)
    with transaction.atomic(), connection.cursor() as cursor:
        if unmoved.update(seq=seq, booked_ms=last.booked_ms):
            cursor.executemany(_ADD, [(shard, *row) for row in sums])
    return seq < last_seq


@transaction.atomic
def start_over(shard: str) -> None:
    TurnoverMark(shard=shard, time_zone=settings.TIME_ZONE).save()
    Turnover.objects.filter(shard=shard).delete()


def _sums_between(shard: str, seq: int, last_seq: int) -> list[Sums]:
    return [
        Sums(
            days.local_time(quarter * QUARTER_MS).date(),
            currency,
            kind,
            source,
            count,
            amount,
            as_coins(bps),
        )
        for quarter, currency, kind, source, count, amount, bps in bulk.select(
            shard, _SUMS, seq, last_seq
        )
    ]


def check_turnover(shard: str) -> Iterator[Difference]:
    """All days together must come to what the house accounts have paid out. If not, start over."""
    while add_up(shard):
        pass
    with transaction.atomic():
        seq = TurnoverMark.objects.select_for_update().get(shard=shard).seq
        stored = Turnover.objects.filter(shard=shard).values_list("currency", "kind")
        sums = list(stored.annotate(total=Sum("amount")))
    accounts = Account.objects.using(shard).exclude(name=CLEARING)
    with snapshot(shard):
        tail = _sums_between(shard, seq, read_state(shard).last_seq)
        house = dict(accounts.values_list("currency").annotate(Sum("balance")))
    reported: Counter[str] = Counter()
    for currency, kind, amount in (*sums, *((row.currency, row.kind, row.amount) for row in tail)):
        reported[currency] += sign_of(kind) * int(amount)
    wrong = [name for name in sorted({*house, *reported}) if reported[name] != -house.get(name, 0)]
    if wrong:
        start_over(shard)
    for name in wrong:
        yield Difference(
            shard, "daily_report", name, str(-house.get(name, 0)), str(reported[name]), True
        )
