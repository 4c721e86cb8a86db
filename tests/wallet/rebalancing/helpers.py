from itertools import count

from django.core.management import call_command

from ops.reports import turnover
from tests.client import unique
from tests.wallet.helpers import (
    audit,
    book,
    drain,
    transfer,
)
from wallet.audit.moves import check_moves
from wallet.books.shards import read_state
from wallet.recovery import outbox
from wallet.transfers import (
    HOUR_MS,
    bucket_of,
    new_id,
    now_ms,
)

DAY_MS = 24 * HOUR_MS


def name(*, moves):
    return next(text for _ in count() if (bucket_of(text := unique()) >= 512) == moves)


def rebalance(*arguments):
    call_command("rebalance", *arguments)
    assert read_state("shard1").buckets


def assert_books_hold():
    for shard in ("shard0", "shard1"):
        drain(shard)
        outbox.compensate(shard)
        assert audit(shard=shard)[0] == audit(shard=shard, full=False)[0] == []
        assert list(turnover.check_turnover(shard)) == []
    assert list(check_moves()) == []


def book_in_the_past(monkeypatch, days_ago, user, amount, kind):
    at_ms = now_ms() - days_ago * DAY_MS
    with monkeypatch.context() as past:
        past.setattr("wallet.books.ledger.now_ms", lambda: at_ms)
        return book(transfer(user, amount, kind, id=new_id(user, at_ms), at_ms=at_ms))[0].transfer
