import asyncio
import time

import pytest
import redis
from django.core.management import call_command
from django.db.models import F

from tests.client import eventually
from tests.wallet.helpers import (
    SHARD,
    balance,
    booked,
    cache,
    drain,
    fund,
    mode_becomes,
    send,
    transfer,
)
from wallet.books import direct
from wallet.books.direct import Spend
from wallet.books.shards import read_state
from wallet.cache.epoch import CachedEpoch, epochs_in_redis
from wallet.models import Entry, Member, Mode, ShardState
from wallet.online.link import connected, links
from wallet.online.routes import DirectRoute
from wallet.outages import Fenced
from wallet.recovery import epochs, members, outbox, steward
from wallet.recovery.drain import drain_batch
from wallet.recovery.steward import Steward
from wallet.refusals import Code, Refusal
from wallet.transfers import Kind, Status, bucket_of


def step_until(mode):
    watcher = Steward(SHARD)
    return eventually(lambda: (state := watcher.step()[0]).mode == mode and state)


def outcomes_of(web, sends):
    async def together():
        return await asyncio.gather(*sends, return_exceptions=True)

    return [getattr(outcome, "code", "accepted") for outcome in web(together())]


@pytest.fixture
def direct_mode(web):
    call_command("shards", "direct")
    web(mode_becomes(Mode.DIRECT))


def test_a_wipe_loses_no_acknowledged_order_and_no_key(web, user):
    fund(user, 100)
    first = web(send(user, 60, key="k"))
    cache().redis.flushall()

    with pytest.raises(Refusal, match="balance is 40"):
        web(send(user, 60))
    assert web(send(user, 60, key="k")).transfer.id == first.transfer.id
    assert booked(user).spent == 60


def test_a_replayed_order_gets_a_second_copy_too(web, user):
    fund(user, 100)
    web(send(user, 60, key="k"))
    links[SHARD].route._copies.clear()  # as if another process had taken the first request
    web(send(user, 60, key="k"))
    cache().redis.flushall()
    web(mode_becomes(Mode.DIRECT))

    assert booked(user).spent == 60


def test_a_process_that_exits_hands_in_its_copies(user):
    async def short_life():
        async with connected():
            await send(user, 60)

    fund(user, 100)
    asyncio.run(short_life())

    assert booked(user).spent == 60
    assert not Member.objects.using(SHARD).exists()


def test_direct_mode_confirms_at_once_and_ends_under_a_new_epoch(web, user, direct_mode):
    fund(user, 100)
    closed = read_state(SHARD).epoch
    assert web(send(user, 30, key="k")).status is Status.CONFIRMED
    assert web(balance(user)) == 70

    call_command("shards", "auto")
    web(mode_becomes(Mode.CACHED))
    assert web(send(user, 30, key="k")).status is Status.CONFIRMED
    assert web(send(user, 30)).transfer.balance == 40
    assert epochs_in_redis(SHARD) == {read_state(SHARD).epoch} != {closed}
    assert not cache().redis.keys(f"*{closed}*")


def test_direct_mode_has_a_tighter_limit_that_spares_repeats(web, user, direct_mode, settings):
    fund(user, 100)
    web(send(user, 1, key="k"))
    settings.DIRECT_SENDS_PER_S = 0

    assert outcomes_of(web, [send(user, 1), send(user, 1, key="k")]) == [
        Code.RATE_LIMITED,
        "accepted",
    ]


def test_direct_mode_counts_sends_per_second(user, direct_mode, settings):
    fund(user, 100)
    settings.DIRECT_SENDS_PER_S = 3
    outcomes = direct.spend(SHARD, [Spend(transfer(user, 1)) for _ in range(5)])

    assert [isinstance(outcome, Refusal) for outcome in outcomes] == [False] * 3 + [True] * 2


def test_direct_mode_keeps_the_users_limit(web, user, direct_mode):
    fund(user, 100)
    web(send(user, 1, per_minute=2))

    sends = [send(user, 1, per_minute=2), send(user, 1, per_minute=2)]
    assert outcomes_of(web, sends) == ["accepted", Code.RATE_LIMITED]
    assert outcomes_of(web, [send(user, 1, per_minute=2, room="other")]) == ["accepted"]


def test_a_process_that_missed_the_reopening_answers_nothing_from_mysql_alone(user):
    with pytest.raises(Fenced):
        direct.spend(SHARD, [Spend(transfer(user, 1))])
    with pytest.raises(Fenced):
        asyncio.run(DirectRoute(SHARD).undrained(bucket_of(user), user=user))


def test_closing_waits_for_a_member_that_is_alive(shards):
    member = members.join(SHARD, read_state(SHARD).epoch)
    call_command("shards", "direct")
    watcher, until = Steward(SHARD), time.monotonic() + steward.SILENT_AT_CLOSING_S + 1
    while time.monotonic() < until:
        members.beat(SHARD, member)
        assert watcher.step()[0].mode == Mode.CLOSING
        time.sleep(0.2)

    members.sign_off(SHARD, read_state(SHARD).epoch, member, [])
    assert watcher.step()[0].mode == Mode.DIRECT


def test_the_journal_stands_in_for_a_silent_member(web, user):
    fund(user, 100)
    web(send(user, 60))
    call_command("shards", "direct")

    assert not step_until(Mode.DIRECT).journal_owed
    assert booked(user).spent == 60
    with pytest.raises(Refusal, match="balance is 40"):
        web(send(user, 60))


def test_while_a_journal_is_owed_no_send_is_refused_outright(web, user, monkeypatch):
    def unreachable(self):
        raise redis.ConnectionError

    fund(user, 100)
    web(send(user, 60))
    with monkeypatch.context() as outage:
        outage.setattr(CachedEpoch, "close", unreachable)
        call_command("shards", "direct")
        assert step_until(Mode.DIRECT).journal_owed
        accepted, failed = direct.spend(SHARD, [Spend(transfer(user, n)) for n in (70, 70)])
    step = Steward(SHARD).step
    eventually(lambda: not step()[0].journal_owed)

    assert (accepted.status, failed.code) == (Status.CONFIRMED, Code.OUTCOME_UNKNOWN)
    assert Entry.objects.using(SHARD).get(voided=True).amount == 60
    assert booked(user).spent == 70


def test_a_discarded_journal_is_never_drained(web, user):
    fund(user, 100)
    web(send(user, 60))
    Member.objects.using(SHARD).all().delete()
    call_command("shards", "direct")

    with pytest.raises(Fenced):
        drain_batch(SHARD, step_until(Mode.DIRECT).epoch)


def test_copies_from_an_earlier_epoch_end_the_current_one(web, user):
    fund(user, 100)
    web(send(user, 60))
    cache().redis.flushall()
    epochs.reopen(SHARD, step_until(Mode.DIRECT).epoch)
    assert booked(user).spent == 0

    assert web(balance(user)) == 40
    assert "earlier epoch" in read_state(SHARD).close_reason


def test_a_silent_member_is_shut_out_and_struck_off_once_drained(web, user, monkeypatch):
    def tend():
        watcher.strike_off_dead_members(*watcher.step())
        time.sleep(0.1)

    monkeypatch.setattr(steward, "SILENT_MEMBER_S", 0.2)
    fund(user, 100)
    web(send(user, 60))
    member, watcher = Member.objects.using(SHARD).get().id, Steward(SHARD)
    for _ in range(8):
        tend()
    assert cache().status(member).revoked
    assert Member.objects.using(SHARD).exists()
    drain()
    tend()
    assert not Member.objects.using(SHARD).exists()

    assert web(send(user, 10)).transfer.balance == 30
    assert Member.objects.using(SHARD).get().id != member


def test_a_ledger_that_went_back_in_time_ends_the_epoch(web, user):
    fund(user, 100)
    web(send(user, 60))
    drain()
    web(send(user, 10))
    ShardState.objects.using(SHARD).update(last_seq=F("last_seq") - 1)

    with pytest.raises(Fenced, match="back in time"):
        drain()
    with pytest.raises(Fenced, match="back in time"):
        outbox.book_credits(SHARD, [transfer(user, 5, Kind.GRANT)])
    assert Steward(SHARD).step()[0].close_reason == "MySQL went back in time"


def test_each_relapse_doubles_the_probation(shards):
    probations = []
    for _ in range(7):
        cache().redis.flushall()
        state = step_until(Mode.DIRECT)
        probations.append(state.probation_s)
        epochs.reopen(SHARD, state.epoch)
    assert probations == [3, 6, 12, 24, 48, 60, 60]

    ShardState.objects.using(SHARD).update(opened_ms=F("opened_ms") - epochs.RELAPSE_MS)
    cache().redis.flushall()
    started = time.monotonic()
    assert step_until(Mode.DIRECT).probation_s == 3
    step_until(Mode.CACHED)
    assert time.monotonic() - started >= 3


def test_a_direct_order_that_outwaited_its_request_is_not_charged(user, direct_mode):
    fund(user, 100)
    late = transfer(user, 1)
    late.at_ms -= 3000

    assert [outcome.code for outcome in direct.spend(SHARD, [Spend(late)])] == ["outcome_unknown"]
