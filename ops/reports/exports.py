"""The header and the rows of each export. Times are in the platform's time zone."""

import json
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any, TypeVar

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model, QuerySet
from django.utils import timezone

from gifts.earnings import all_standings
from gifts.models import StaffAction
from ops.models import Reconciliation
from ops.reports.daily import daily_report, sorts_in
from ops.reports.spreadsheet import ROWS_PER_CHUNK, Row
from wallet import days
from wallet.books import lines, wallets
from wallet.books.lines import Line
from wallet.books.shards import states_at_one_moment
from wallet.replicas import reader_of
from wallet.transfers import Status, bucket_of

Table = tuple[Row, Iterable[Row]]
Stored = TypeVar("Stored", bound=Model)

_FACTS = (
    "gift", "quantity", "share_bps", "payment_id", "paid_amount", "paid_currency", "order",
    "reason", "actor", "approver",
)  # fmt: skip
_LINE_HEADER = (
    "booked_at", "shard", "seq", "id", "kind", "voided", "user", "currency", "change", "balance",
    "account", "room", *_FACTS,
)  # fmt: skip


def daily(first: date, last: date) -> Table:
    report = list(daily_report(first, last))
    sorts = sorts_in(report)
    names = [f"{kind}:{source}" if source else str(kind) for kind, source in sorts]
    header = ("day", "currency", "opening", *names, "closing", "streamers_share", "platform_share")
    return header, (
        (day.day, day.currency, day.opening, *map(day.change_by, sorts), day.closing,
         day.streamers_share, day.platform_share)
        for day in report
    )  # fmt: skip


def ledger(spans: dict[str, tuple[int, int]]) -> Table:
    """Shard by shard, the entries after one number and up to another."""
    return _LINE_HEADER, (
        _line_row(shard, line)
        for shard, span in spans.items()
        for line in lines.lines_after(reader_of(shard), *span)
    )


def statement(shard: str, user: str) -> Table:
    found = lines.all_lines_of(reader_of(shard), user)
    return _LINE_HEADER, (_line_row(shard, line) for line in found)


def _line_row(shard: str, line: Line) -> Row:
    entry = line.transfer
    place = (shard, line.seq) if line.seq > 0 else (None, None)  # booked on an earlier shard
    return (
        days.local_time(line.booked_ms), *place, entry.id, entry.kind.value,
        int(entry.status is Status.VOIDED), entry.user, entry.currency, entry.change, line.balance,
        entry.account, entry.room, *map(entry.facts.get, _FACTS),
    )  # fmt: skip


def balances() -> Table:
    """As each user sees theirs once nothing is pending. The import reads this."""
    states = states_at_one_moment()
    owners = {bucket: s.name for s in states for bucket in s.leaving}
    owners |= {bucket: s.name for s in states for bucket in s.buckets}
    return ("user", "currency", "balance"), (
        (row.user, row.currency, row.totals.balance)
        for shard in settings.SHARDS
        for row in wallets.all_rows(reader_of(shard))
        if owners[bucket_of(row.user)] == shard
    )


def earnings() -> Table:
    header = ("streamer", "currency", "gross", "earned", "held", "paid", "available")
    return header, (
        (*name, each.gross, each.earned, each.held, each.paid, each.available)
        for name, each in all_standings()
    )


def staff_actions(first: date, last: date) -> Table:
    since, until = days.local_time(days.start_ms(first)), days.local_time(days.end_ms(last))
    actions = _in_chunks(StaffAction.objects.filter(at__gte=since, at__lt=until))
    return ("at", "actor", "action", "subject", "reason", "details"), (
        (timezone.localtime(a.at), a.actor, a.action, a.subject, a.reason,
         json.dumps(a.details, ensure_ascii=False))
        for a in actions
    )  # fmt: skip


def findings(report: Reconciliation) -> Table:
    return ("shard", "check", "subject", "expected", "found", "repaired"), (
        (f.shard, f.check_name, f.subject, f.expected, f.found, int(f.repaired))
        for f in _in_chunks(report.findings.all())
    )


def _in_chunks(rows: QuerySet[Stored]) -> Iterator[Stored]:
    """`iterator()` would not do: MySQL's driver fetches the whole result."""
    last: Any = 0
    rows = rows.using(reader_of(DEFAULT_DB_ALIAS))
    while chunk := list(rows.filter(pk__gt=last).order_by("pk")[:ROWS_PER_CHUNK]):
        yield from chunk
        last = chunk[-1].pk
