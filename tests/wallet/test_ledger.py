import threading
import time
from collections import Counter

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, IntegrityError, connections, router
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.wallet.helpers import SHARD, book, booked, fund, sql, transfer
from wallet.books import ledger
from wallet.books.shards import FROZEN_CLIENT_S, assign_buckets, locked, read_state, shard_of_user
from wallet.models import Account, Entry, ShardState, Wallet
from wallet.refusals import Code, Moving
from wallet.transfers import BUCKETS, MAX_CREDITED, Kind, Status, bucket_in, bucket_of


def test_a_gift_moves_coins_from_the_wallet_to_the_streamer(user):
    fund(user, 100)
    [receipt] = book(transfer(user, 30))

    assert receipt.transfer.balance == 70
    assert (booked(user).credited, booked(user).spent) == (100, 30)
    accounts = dict(Account.objects.using(SHARD).values_list("name", "balance"))
    assert accounts == {"grants": -100, "streamer:s": 30}
    assert list(Entry.objects.using(SHARD).order_by("seq").values_list("seq", "balance")) == [
        (1, 100),
        (2, 70),
    ]


def test_a_journaled_order_is_booked_once_however_often_it_comes(user):
    fund(user, 100)
    order = transfer(user, 30, journaled=True)
    outcomes = book(order, order) + book(order)

    assert [outcome.replayed for outcome in outcomes] == [False, True, True]
    assert booked(user).spent == 30


def test_an_order_that_cannot_be_covered_is_refused_or_if_answered_already_voided(user):
    fund(user, 10)
    refusal, receipt = book(transfer(user, 11), transfer(user, 11, journaled=True))

    assert refusal.code == Code.INSUFFICIENT_BALANCE
    assert receipt.status is Status.VOIDED
    assert booked(user).spent == 0
    assert not Account.objects.using(SHARD).filter(name="streamer:s").exists()


def test_a_second_journaled_order_under_one_key_is_voided(user):
    fund(user, 100)
    first, second = book(*(transfer(user, 30, key="k", journaled=True) for _ in range(2)))
    [repeat] = book(transfer(user, 30, key="k"))

    assert second.status is Status.VOIDED
    assert repeat.transfer.id == first.transfer.id
    assert booked(user).spent == 30


def test_a_grant_that_raced_a_gift_for_its_key_does_not_void_it(user):
    book(transfer(user, 100, Kind.GRANT, key="k"))
    book(transfer(user, 30, key="k", journaled=True))

    assert booked(user).spent == 30


def test_coins_reclaimed_after_the_answer_void_nothing(user):
    fund(user, 100)
    Wallet.objects.using(SHARD).update(reclaimed=100)
    answered, asked = book(transfer(user, 30, journaled=True), transfer(user, 30))

    assert answered.transfer.status is Status.CONFIRMED
    assert asked.code == Code.INSUFFICIENT_BALANCE


def test_a_wallet_cannot_outgrow_what_lua_counts_exactly(user):
    fund(user, 1)
    Wallet.objects.using(SHARD).update(credited=MAX_CREDITED)

    assert book(transfer(user, 1, Kind.GRANT))[0].code == Code.AMOUNT_TOO_LARGE


@settings(max_examples=40)
@given(text=st.text())
def test_any_text_is_stored_as_it_is(user, text):
    [receipt] = book(transfer(user, 1, Kind.GRANT, details=text + "'\\%s\0"))

    assert Entry.objects.using(SHARD).get(id=receipt.transfer.id).details == text + "'\\%s\0"


@pytest.mark.parametrize(
    "statement", ["UPDATE wallet_entry SET amount = 1", "DELETE FROM wallet_entry"]
)
def test_the_database_keeps_the_ledger_append_only(user, statement):
    fund(user, 100)
    with pytest.raises(DatabaseError, match="append-only"):
        sql(statement)


def test_the_database_refuses_an_overspent_wallet(user):
    fund(user, 100)
    with pytest.raises(IntegrityError):
        Wallet.objects.using(SHARD).update(spent=101)


def test_a_client_that_freezes_with_the_lock_loses_it(user):
    def freeze():
        with pytest.raises(DatabaseError), locked(SHARD) as state:  # noqa: PT012
            ledger.apply(state, [transfer(user, 5, Kind.GRANT)])
            holding.set()
            time.sleep(FROZEN_CLIENT_S + 2)
        connections.close_all()

    holding = threading.Event()
    frozen = threading.Thread(target=freeze)
    frozen.start()
    holding.wait()
    fund(user, 100)
    frozen.join()

    assert booked(user).credited == 100


def test_buckets_are_split_evenly_and_the_router_follows_them(shards):
    assert sorted(read_state("shard0").buckets + read_state("shard1").buckets) == [*range(BUCKETS)]
    users = [f"user-{number}" for number in range(1000)]
    homes = Counter(router.db_for_write(Wallet, instance=Wallet(user=user)) for user in users)

    assert homes == Counter(map(shard_of_user, users))
    assert min(homes["shard0"], homes["shard1"]) > 400
    with pytest.raises(LookupError, match="user"):
        Wallet.objects.count()


def test_buckets_and_ids_never_change():
    assert [bucket_of(user) for user in ("alice", "Alice", "42")] == [71, 835, 136]
    assert bucket_in(transfer("alice", 1).id) == 71


def test_a_shard_refuses_a_user_of_another(user):
    with pytest.raises(ledger.WrongShard), locked("shard1") as state:
        ledger.apply(state, [transfer(user, 1, journaled=True)])
    with locked("shard1") as state:
        [outcome] = ledger.apply(state, [transfer(user, 1, Kind.GRANT)])

    assert isinstance(outcome, Moving)
    assert not Entry.objects.using("shard1").exists()


def test_an_empty_database_never_takes_over_the_buckets_of_a_lost_shard(user):
    fund(user, 1)
    ShardState.objects.using("shard1").all().delete()

    with pytest.raises(ImproperlyConfigured, match="512 buckets belong to no shard"):
        assign_buckets()


def test_a_full_batch_reads_its_own_rows_and_scans_no_table(shards):
    def rows_read():
        with connections[SHARD].cursor() as cursor:
            cursor.execute("SHOW SESSION STATUS LIKE 'Handler_read%'")
            return sum(int(count) for _, count in cursor.fetchall())

    users = [name for n in range(42_000) if shard_of_user(name := f"u{n}") == SHARD]
    for start in range(0, len(users), 5000):
        book(*(transfer(user, 9, Kind.GRANT) for user in users[start : start + 5000]))
    before = rows_read()
    book(*(transfer(user, 1, journaled=True) for user in users[:1000]))

    assert rows_read() - before < 5000
