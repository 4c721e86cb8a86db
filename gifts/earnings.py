"""A streamer's earnings are the sum over all shards, so reading them takes every shard."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS
from django.db.models import F, Q, Sum
from django.utils import timezone

from gifts.directory import directory
from gifts.models import Currency, Payout
from wallet import days
from wallet.books.earnings import as_coins
from wallet.days import QUARTER_MS
from wallet.models import Account, Earning
from wallet.online.threads import on_shard, threads_of
from wallet.replicas import reader_of
from wallet.transfers import HOUR_MS, STREAMER, now_ms

BPS = 10_000
STREAMERS_PER_READ = 200


class Standing(msgspec.Struct):
    """In one currency, net of refunds. Shares are in coins times basis points."""

    gross: int = 0
    shares: int = 0
    held_shares: int = 0
    paid: int = 0

    def add(self, gross: int, shares: Decimal, held_shares: Decimal) -> None:
        self.gross += int(gross)
        self.shares += int(shares)
        self.held_shares += int(held_shares)

    @property
    def earned(self) -> Decimal:
        return as_coins(self.shares)

    @property
    def held(self) -> Decimal:
        return as_coins(self.held_shares)

    @property
    def available(self) -> Decimal:
        """Below zero where a gift was refunded after it had been paid out."""
        return as_coins(self.shares - self.held_shares - self.paid * BPS)


class StatementDay(NamedTuple):
    day: date
    currency: str
    gifts: int
    refunds: int
    earned: Decimal
    paid: int


async def _from_all_shards(read: Callable[[str], Sequence[Any]]) -> list[Any]:
    answers = await asyncio.gather(*(on_shard(shard, read) for shard in settings.SHARDS))
    return [row for rows in answers for row in rows]


def sums_under(currencies: Iterable[Currency]) -> dict[str, Sum]:
    """What `Standing.add` takes. A quarter of an hour is released once all of it has been held."""

    def held_for(count: int) -> Q:
        first = (now_ms() - count * 24 * HOUR_MS) // QUARTER_MS
        return Q(sent_quarter__gte=first) if count else Q(sent_quarter__lt=0)

    hold_days = {currency.id: currency.hold_days for currency in currencies}
    held = ~Q(currency__in=hold_days) & held_for(Currency().hold_days)
    for currency, count in hold_days.items():
        held |= Q(currency=currency) & held_for(count)
    return {
        "gross": Sum(F("gifts") - F("refunds")),
        "all_shares": Sum("shares"),
        "held_shares": Sum("shares", filter=held, default=0),
    }


async def standings_of(streamer: str) -> dict[str, Standing]:
    """By currency, and without what has been paid."""
    if not directory.catalogue_loaded:
        await directory.refresh()
    own = Earning.objects.filter(account=STREAMER + streamer).values_list("currency")
    totals = own.annotate(**sums_under(directory.currencies.values()))
    standings: dict[str, Standing] = defaultdict(Standing)
    for currency, *figures in await _from_all_shards(lambda shard: list(totals.using(shard))):
        standings[currency].add(*figures)
    return standings


def paid_to(streamer: str) -> dict[str, int]:
    payouts = Payout.objects.filter(streamer=streamer).values_list("currency")
    return dict(payouts.annotate(Sum("amount")))


async def payable_to(streamer: str) -> dict[str, Standing]:
    standings = await standings_of(streamer)
    for currency, paid in (await threads_of(DEFAULT_DB_ALIAS).run(paid_to, streamer)).items():
        standings[currency].paid = paid
    return standings


def all_standings() -> Iterator[tuple[tuple[str, str], Standing]]:
    """By streamer and currency, for a payout run. It blocks."""
    accounts = Account.objects.filter(name__startswith=STREAMER).values_list("name", flat=True)
    readers = list(map(reader_of, settings.SHARDS))
    names = sorted({name for shard in readers for name in accounts.using(shard)})
    sums = sums_under(Currency.objects.all())
    for start in range(0, len(names), STREAMERS_PER_READ):
        some = names[start : start + STREAMERS_PER_READ]
        standings: dict[tuple[str, str], Standing] = defaultdict(Standing)
        totals = Earning.objects.filter(account__in=some).values_list("account", "currency")
        for shard in readers:
            for account, currency, *figures in totals.annotate(**sums).using(shard):
                standings[account.removeprefix(STREAMER), currency].add(*figures)
        payouts = Payout.objects.filter(streamer__in=[name.removeprefix(STREAMER) for name in some])
        for streamer, currency, paid in payouts.values_list("streamer", "currency").annotate(
            Sum("amount")
        ):
            standings[streamer, currency].paid = paid
        yield from sorted(standings.items())


async def statement_of(streamer: str, first: date, last: date) -> list[StatementDay]:
    """The days on which anything was booked, newest first. They name no sender and no order."""
    since_ms, until_ms = days.start_ms(first), days.end_ms(last)
    quarters = (since_ms // QUARTER_MS, until_ms // QUARTER_MS - 1)
    rows = Earning.objects.filter(account=STREAMER + streamer, booked_quarter__range=quarters)
    booked = rows.values_list("booked_quarter", "currency", "gifts", "refunds", "shares")
    payouts = Payout.objects.filter(
        streamer=streamer,
        created_at__gte=days.moment(since_ms),
        created_at__lt=days.moment(until_ms),
    )
    lines: dict[tuple[date, str], Counter[str]] = defaultdict(Counter)
    for quarter, currency, gifts, refunds, shares in await _from_all_shards(
        lambda s: list(booked.using(s))
    ):
        day = days.local_time(quarter * QUARTER_MS).date()
        lines[day, currency].update(gifts=gifts, refunds=refunds, shares=int(shares))
    for payout in await threads_of(DEFAULT_DB_ALIAS).run(lambda: list(payouts)):
        lines[timezone.localdate(payout.created_at), payout.currency]["paid"] += payout.amount
    return [
        StatementDay(*name, line["gifts"], line["refunds"], as_coins(line["shares"]), line["paid"])
        for name, line in sorted(lines.items(), reverse=True)
    ]
