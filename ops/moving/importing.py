"""Checks a whole file, and only then credits it. A wallet gets one opening balance, ever.

The rows wait in a temporary SQLite file, so memory does not grow with their number.
"""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from typing import IO, Literal

import msgspec
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS

from gifts.models import known_currencies
from ops.moving.cells import Cause, Problem
from ops.moving.reading import Balance, read_balances
from wallet.books import bulk
from wallet.books.shards import shard_of_user, states_at_one_moment
from wallet.named_locks import named_lock
from wallet.recovery import outbox
from wallet.refusals import Code, Moving, Refusal
from wallet.transfers import opening_balance, opening_balance_id

BATCH = 1000
MOST_PROBLEMS_KEPT = 1000
# An import sorts its rows by shard once, so it takes turns with `rebalance`.
BUCKETS_LOCK = "buckets"


class Report(msgspec.Struct):
    stage: Literal["reading", "checking", "crediting"] = "reading"
    rows: int = 0
    done: int = 0  # rows, in this stage
    new: int = 0  # wallets that get coins
    imported_before: int = 0
    empty: int = 0
    amounts: dict[str, int] = {}  # of the new, by currency
    problem_count: int = 0
    problems: list[Problem] = []

    def note(self, problem: Problem) -> None:
        self.problem_count += 1
        if len(self.problems) < MOST_PROBLEMS_KEPT:
            self.problems.append(problem)


Progress = Callable[[Report], None]


def import_balances(file: IO[bytes], currency: str, progress: Progress, *, dry_run: bool) -> Report:
    """After a crash, run it again."""
    report = Report()
    with named_lock(DEFAULT_DB_ALIAS, BUCKETS_LOCK), closing(sqlite3.connect("")) as stage:
        states_at_one_moment()  # buckets may have moved since this process last looked
        stage.execute("CREATE TABLE balances (shard, user, currency, amount, row)")
        rows = _sound_rows(file, currency, report, progress)
        stage.executemany("INSERT INTO balances VALUES (?, ?, ?, ?, ?)", rows)
        stage.execute("CREATE INDEX in_order ON balances (shard, user, currency, row, amount)")
        _check(stage, report, progress)
        if report.new and not (dry_run or report.problems):
            _credit(stage, report, progress)
    report.problems.sort()
    return report


def _sound_rows(
    file: IO[bytes], currency: str, report: Report, progress: Progress
) -> Iterator[tuple[object, ...]]:
    for found in read_balances(file, currency, known_currencies()):
        if isinstance(found, Problem):
            report.note(found)
            continue
        report.rows += 1
        if not report.rows % BATCH:
            progress(report)
        yield shard_of_user(found.user), *found


def _batches(
    stage: sqlite3.Connection, report: Report, progress: Progress
) -> Iterator[tuple[str, list[Balance]]]:
    report.done = 0
    progress(report)
    for shard in settings.SHARDS:
        sql = "SELECT user, currency, amount, row FROM balances WHERE shard = ? ORDER BY 1, 2, 4"
        rows = map(Balance._make, stage.execute(sql, [shard]))
        while batch := list(islice(rows, BATCH)):
            yield shard, batch
            report.done += len(batch)
            progress(report)


def _check(stage: sqlite3.Connection, report: Report, progress: Progress) -> None:
    report.stage, previous = "checking", ("", "")
    amounts: Counter[str] = Counter()
    for shard, batch in _batches(stage, report, progress):
        ids = tuple(opening_balance_id(each.user, each.currency) for each in batch)
        earlier = dict(
            bulk.select(shard, "SELECT id, amount FROM wallet_entry WHERE id IN %s", ids)
        )
        for own_id, (user, currency, amount, row) in zip(ids, batch, strict=True):
            if (user, currency) == previous:
                report.note(Problem(row, Cause.REPEATED, user))
            elif earlier.get(own_id, amount) != amount:
                report.note(Problem(row, Cause.IMPORTED_OTHERWISE, f"{user}: {earlier[own_id]}"))
            elif own_id in earlier:
                report.imported_before += 1
            elif amount:
                report.new += 1
                amounts[currency] += amount
            else:
                report.empty += 1
            previous = user, currency
    report.amounts = dict(amounts)


def _credit(stage: sqlite3.Connection, report: Report, progress: Progress) -> None:
    """The outbox tells Redis, since few of these wallets are there."""
    report.stage = "crediting"
    for shard, batch in _batches(stage, report, progress):
        owed = [each for each in batch if each.amount]
        outcomes = outbox.book_credits(shard, [opening_balance(*each[:3]) for each in owed])
        for each, outcome in zip(owed, outcomes, strict=True):
            if isinstance(outcome, Moving):
                raise outcome
            if isinstance(outcome, Refusal):
                is_full = outcome.code is Code.AMOUNT_TOO_LARGE
                cause = Cause.TOO_LARGE if is_full else Cause.IMPORTED_OTHERWISE
                report.note(Problem(each.row, cause, each.user))
