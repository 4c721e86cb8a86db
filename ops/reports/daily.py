"""The daily report: how the coins in all wallets went from a day's opening to its closing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

import msgspec
from asgiref.sync import async_to_sync
from django.conf import settings
from django.db.models import Sum

from ops.models import Turnover, TurnoverMark
from ops.reach import ask_shards
from ops.reports.turnover import sign_of
from wallet import days
from wallet.models import Entry
from wallet.transfers import Kind, now_ms

# The turnover always trails the ledger by a moment.
MOMENT_MS = 10_000

Sort = tuple[str, str]  # a kind and a source, as in `Turnover`


class Day(msgspec.Struct):
    day: date
    currency: str
    opening: int
    entries: Counter[Sort] = msgspec.field(default_factory=Counter)
    amounts: Counter[Sort] = msgspec.field(default_factory=Counter)
    streamers_share: Decimal = Decimal(0)  # net of refunds

    def change_by(self, sort: Sort) -> int:
        return sign_of(sort[0]) * self.amounts[sort]

    @property
    def closing(self) -> int:
        return self.opening + sum(map(self.change_by, self.amounts))

    @property
    def net_gifts(self) -> int:
        return self.amounts[Kind.GIFT, ""] - self.amounts[Kind.REFUND, Kind.GIFT]

    @property
    def platform_share(self) -> Decimal:
        return self.net_gifts - self.streamers_share


def sorts_in(report: list[Day]) -> list[Sort]:
    """The lines that move coins, in the report's order."""
    seen = sorted({sort for day in report for sort in day.amounts})
    return [
        *([sort for sort in seen if sort[0] == Kind.TOPUP] or [(Kind.TOPUP, "")]),
        *(sort for sort in seen if sort[0] in (Kind.CHARGEBACK, Kind.IMPORT)),
        (Kind.GRANT, ""),
        (Kind.GIFT, ""),
        (Kind.DEBIT, ""),
        (Kind.REFUND, Kind.GIFT),
        (Kind.REFUND, Kind.DEBIT),
        (Kind.ADJUST_UP, ""),
        (Kind.ADJUST_DOWN, ""),
    ]


def daily_report(first: date, last: date) -> Iterator[Day]:
    """Each day, for each currency that had been used by the last."""
    earlier = Turnover.objects.filter(day__lt=first).values_list("currency", "kind")
    balances: Counter[str] = Counter()
    for currency, kind, amount in earlier.annotate(total=Sum("amount")):
        balances[currency] += sign_of(kind) * int(amount)
    rows = defaultdict(list)
    for row in Turnover.objects.filter(day__range=(first, last)):
        rows[row.day, row.currency].append(row)
    currencies = sorted({*balances, *(currency for _, currency in rows)})
    for offset in range((last - first).days + 1):
        for currency in currencies:
            day = Day(first + timedelta(days=offset), currency, balances[currency])
            for row in rows[day.day, currency]:
                day.entries[row.kind, row.source] += row.entries
                day.amounts[row.kind, row.source] += int(row.amount)
                day.streamers_share -= sign_of(row.kind) * row.shares
            balances[currency] = day.closing
            yield day


class Gaps(NamedTuple):
    """The shards whose entries may be missing from a report."""

    down: list[str]
    behind: list[str]


def gaps_up_to(last: date) -> Gaps:
    end_ms = days.end_ms(last)
    in_this_zone = TurnoverMark.objects.filter(time_zone=settings.TIME_ZONE)
    marks = {mark.shard: mark for mark in in_this_zone}

    def is_behind(shard: str) -> bool:
        seq = marks[shard].seq if shard in marks else 0
        # A day that is over must be whole.
        due_ms = end_ms if end_ms <= now_ms() else now_ms() - MOMENT_MS
        return Entry.objects.using(shard).filter(seq=seq + 1, booked_ms__lt=due_ms).exists()

    answers, down = async_to_sync(ask_shards)(is_behind)
    past_the_end = {shard for shard, mark in marks.items() if mark.booked_ms >= end_ms}
    return Gaps([s for s in down if s not in past_the_end], [s for s in answers if answers[s]])
