from contextlib import closing

import pytest
from django.core.management import CommandError, call_command
from django.db import connections

from tests.wallet.helpers import (
    SHARD,
    audit,
    balance,
    book,
    cache,
    drain,
    fund,
    send,
    sql,
    transfer,
)
from wallet.audit import books, tallies
from wallet.audit import cache as cache_audit
from wallet.books.shards import shard_of_user
from wallet.recovery import outbox
from wallet.transfers import Kind


@pytest.fixture
def settled(web, user):
    fund(user, 100)
    web(send(user, 30))
    drain()
    outbox.compensate(SHARD)


def checks_that_fail(**options):
    return {difference.check for difference in audit(**options)[0]}


@pytest.mark.parametrize(
    ("damage", "checks"),
    [
        ("UPDATE wallet_wallet SET credited = credited + 1", {"wallet", "zero_sum", "cache"}),
        ("UPDATE wallet_wallet SET credited = 101, spent = 31", {"wallet", "cache"}),
        ("UPDATE wallet_wallet SET held = 1", {"wallet", "cache"}),
        ("DELETE FROM wallet_wallet", {"wallet", "zero_sum", "cache"}),
        ("INSERT INTO wallet_wallet VALUES ('ghost', 'gold', 5, 0, 0, 0)", {"wallet", "zero_sum"}),
        ("UPDATE wallet_account SET balance = balance + IF(balance > 0, 1, -1)", {"account"}),
        ("DELETE FROM wallet_account WHERE balance > 0", {"account", "zero_sum"}),
        ("UPDATE wallet_shardstate SET last_seq = 3", {"feed"}),
        ("TRUNCATE wallet_entry", {"earnings", "feed", "wallet", "account"}),
    ],
)
def test_the_audit_finds_damage_to_the_books(settled, damage, checks):
    call_command("audit")
    sql(damage)

    assert checks_that_fail() == checks
    with pytest.raises(CommandError):
        call_command("audit")


def test_the_audit_fails_when_nothing_drains(web, user, capsys):
    fund(user, 100)
    web(send(user, 30))

    with pytest.raises(CommandError):
        call_command("audit", patience=0.3)
    assert "1 orders" in capsys.readouterr().out


def test_a_wrong_cache_is_repaired_from_mysql(web, user, settled):
    cache().redis.hincrby(cache().keys.wallet(user), "c:diamond", 500)
    assert checks_that_fail() == {"cache"}
    assert web(balance(user)) == 570

    [difference], _ = audit(repair=True)
    assert (difference.subject, difference.repaired) == (user, True)
    assert web(balance(user)) == 70
    assert checks_that_fail() == set()


def test_undrained_orders_and_undelivered_credits_are_no_difference(web, user, monkeypatch):
    monkeypatch.setattr(cache_audit, "REVISIT_AFTER_S", 0)
    fund(user, 100)
    outbox.compensate(SHARD)
    web(send(user, 30))
    differences, coverage = audit(repair=True)
    assert (differences, coverage.busy_wallets, web(balance(user))) == ([], 1, 70)

    drain()
    fund(user, 5)
    differences, coverage = audit(repair=True)
    assert (differences, coverage.busy_wallets) == ([], 1)


def test_a_later_run_reads_only_what_changed_in_chunks(user, monkeypatch):
    monkeypatch.setattr(tallies, "CHUNK", 7)
    monkeypatch.setattr(books, "CHUNK", 5)
    monkeypatch.setattr(books, "SUM_CHUNK", 3)
    users = [name for n in range(200) if shard_of_user(name := f"u{n}") == SHARD][:40]
    book(*(transfer(u, 9, Kind.GRANT, currency=c) for u in users for c in ("diamond", "gold")))
    differences, coverage = audit(full=False)
    assert (differences, coverage.entries, coverage.balances) == ([], 80, 82)

    book(transfer(users[0], 1))
    differences, coverage = audit(full=False)
    assert (differences, coverage.entries, coverage.balances) == ([], 1, 2)


def test_a_difference_is_reported_until_it_is_mended(user):
    fund(user, 100)
    sql("UPDATE wallet_wallet SET credited = 101, spent = 1")
    assert checks_that_fail(full=False) == checks_that_fail(full=False) == {"wallet"}

    sql("UPDATE wallet_wallet SET credited = 100, spent = 0")
    assert checks_that_fail(full=False) == set()


def test_a_full_audit_does_not_break_a_backup_that_is_being_taken(user):
    fund(user, 1)
    audit()
    with closing(connections.create_connection(SHARD)) as backup, backup.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        cursor.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        audit()

        assert cursor.execute("SELECT * FROM wallet_tally") == 2
