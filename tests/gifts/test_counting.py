"""Leaderboards, battles and earnings against the ledger, with the worker's steps taken by hand."""

from importlib import import_module

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gifts import earnings, tasks
from gifts.announcing import GiftDetails
from gifts.battles import arranging, scoring, tallying
from gifts.bus import blocking_bus
from gifts.leaderboards import following, keys
from gifts.leaderboards.reading import Ask, read_boards
from gifts.models import Battle, Room
from tests.client import unique
from tests.wallet.helpers import SHARD, audit, book, cache, drain, fund, send, sql, transfer
from wallet import activity, days
from wallet.days import Period
from wallet.models import Earning
from wallet.transfers import HOUR_MS, new_id, now_ms, refund_of

SHARDS = ("shard0", "shard1")


def gift(user, amount, room="room", at_ms=None, **more):
    details = GiftDetails("g", 1, amount, "combo", "low", "s", 3333, **more)
    made = transfer(user, amount, room=room, details=msgspec.json.encode(details).decode())
    made.at_ms = at_ms or made.at_ms
    made.id = new_id(user, made.at_ms)
    return made


def count_boards():
    for shard in SHARDS:
        while following.follow_ledger(shard):
            pass


@pytest.fixture
def rich(user):
    blocking_bus().flushall()
    fund(user, 10**9)
    return user


@pytest.fixture
def totals(on_bus):
    def totals(room="room"):
        boards = on_bus(read_boards([Ask(room, "diamond", span, 10) for span in keys.SPANS]))
        return [board and sum(place.amount for place in board.places) for board in boards]

    return totals


def test_a_board_that_was_read_before_shows_the_next_gift_and_each_readers_rank(rich, on_bus):
    def read(member):
        [board] = on_bus(read_boards([Ask("room", "diamond", "all", 10, member)]))
        return [place.amount for place in board.places], board.rank

    for total in (5, 10):
        book(gift(rich, 5))
        count_boards()
        assert [read(rich), read("stranger"), read(rich)] == [([total], n) for n in (1, 0, 1)]


def test_leaderboards_wait_while_the_drain_is_far_behind(rich, totals, monkeypatch):
    monkeypatch.setattr(activity, "_backlogs", {})
    count_boards()
    book(gift(rich, 5))
    for backlog, counted in ((activity.SWAMPED_FROM_BACKLOG, 0), (1, 5)):
        activity.note_backlog(SHARD, backlog)
        tasks.count_leaderboards(SHARD)
        assert totals()[-1] == counted


def test_a_gift_and_its_refund_count_in_the_periods_of_the_gift(rich, totals):
    starts = [days.bounds(Period(span), now_ms())[0] for span in keys.SPANS[:3]]
    times = [now_ms(), *(start - 1 for start in starts)]
    gifts = [gift(rich, 10**n, at_ms=at_ms) for n, at_ms in enumerate(times)]
    book(*gifts)
    count_boards()
    expected = [sum(g.amount for g in gifts if g.at_ms >= start) for start in (*starts, 0)]
    assert totals() == expected

    book(refund_of(gifts[-1]))
    count_boards()
    assert totals() == [*expected[:3], 111]


@settings(max_examples=25)
@given(
    st.lists(
        st.sampled_from(["gift", "anonymous", "void", "refund", "step", "wipe", "rebuild"]),
        max_size=25,
    )
)
def test_whatever_is_wiped_when_each_committed_gift_counts_once(rich, totals, monkeypatch, steps):
    monkeypatch.setattr(following, "BATCH", 7)
    room, standing = unique(), []
    for number, step in enumerate(steps, 1):
        if step in ("gift", "anonymous"):
            standing.append((gift(rich, number, room, anonymous=step != "gift"), step))
            book(standing[-1][0])
        elif step == "void":
            book(msgspec.structs.replace(gift(rich, 10**10, room), journaled=True))
        elif step == "refund" and standing:
            book(refund_of(standing.pop(0)[0]))
        elif step == "step":
            following.follow_ledger(SHARD)
        else:
            blocking_bus().flushall() if step == "wipe" else keys.start_over()
    count_boards()

    assert totals(room)[-1] == sum(each.amount for each, step in standing if step == "gift")


def test_after_a_wipe_this_week_comes_back_first_and_nothing_partial_is_served(
    rich, totals, monkeypatch
):
    monkeypatch.setattr(following, "BATCH", 2)
    sql("UPDATE wallet_shardstate SET last_seq = 0, last_booked_ms = 0")
    sql("TRUNCATE wallet_entry")
    long_ago = now_ms() - 30 * 24 * HOUR_MS
    with monkeypatch.context() as then:
        then.setattr("wallet.books.ledger.now_ms", lambda: long_ago)
        book(*(gift(rich, 1, at_ms=long_ago, sender_name="Old") for _ in range(6)))
    book(gift(rich, 100, sender_name="New"))

    following.follow_ledger(SHARD)
    assert totals() == [None] * 4
    following.follow_ledger("shard1")
    assert totals() == [100, 100, 100, None]
    count_boards()
    assert totals() == [100, 100, 100, 106]
    assert blocking_bus().hget(f"{keys.current_prefix()}names", rich) == b"New"


def test_two_workers_count_a_batch_once(rich, totals, monkeypatch):
    book(gift(rich, 5))
    movements = following.gift_movements

    def overtaken(*args):
        monkeypatch.setattr(following, "gift_movements", movements)
        count_boards()
        return movements(*args)

    monkeypatch.setattr(following, "gift_movements", overtaken)
    count_boards()
    assert totals()[-1] == 5


def test_a_restored_ledger_is_counted_afresh_and_the_old_boards_go(rich, totals):
    book(gift(rich, 5))
    count_boards()
    old = keys.current_prefix()
    sql("UPDATE wallet_shardstate SET last_seq = 0")
    sql("TRUNCATE wallet_entry")
    book(*(gift(rich, 1) for _ in range(3)))
    count_boards()
    keys.delete_retired()

    assert (totals()[-1], blocking_bus().keys(f"{old}*")) == (3, [])


@pytest.fixture
def battle(rich, monkeypatch):
    monkeypatch.setattr("wallet.recovery.drain.ANSWERED_WITHIN_MS", 0)
    left, right = (Room.objects.create(id=unique(), streamer="s").id for _ in "ab")
    wanted = Battle(id=unique(), left_room=left, right_room=right, seconds=60, currency="diamond")
    return arranging.start_battle(wanted)[0]


def score(battle):
    for shard in SHARDS:
        while tallying.tally_shard(shard):
            pass
    scoring.score_battles()
    found = arranging.find_battle(battle.id)
    return *found.scores, found.result_seq is not None


def test_a_gift_of_the_last_moment_decides_even_if_it_drains_after_the_bell(web, rich, battle):
    book(gift(rich, 10, battle.left_room))
    assert score(battle) == (10, 0, False)
    web(send(rich, 11, room=battle.right_room))
    arranging.end_battle(battle.id)
    web(send(rich, 500, room=battle.left_room))

    assert score(battle) == (10, 0, False)
    drain()
    assert score(battle) == (10, 11, True)
    assert arranging.find_battle(battle.id).winner == battle.right_room


def test_an_early_bell_takes_back_what_was_counted_after_it(rich, battle):
    book(gift(rich, 1, battle.left_room), gift(rich, 2, battle.left_room, now_ms() + 5000))
    assert score(battle) == (3, 0, False)
    arranging.end_battle(battle.id)

    assert score(battle) == (1, 0, True)


def test_a_wiped_journal_holds_the_result_back(web, rich, battle):
    web(send(rich, 11, room=battle.right_room))
    arranging.end_battle(battle.id)
    cache().redis.flushall()

    assert score(battle) == (0, 0, False)


def test_only_gifts_in_time_and_in_its_currency_count(rich, battle, monkeypatch):
    monkeypatch.setattr(tallying, "BATCH", 2)
    fund(rich, 100, currency="bean")
    edges = (battle.starts_ms - 1, battle.starts_ms, battle.ends_ms - 1, battle.ends_ms)
    gifts = [gift(rich, 2**n, battle.left_room, at_ms) for n, at_ms in enumerate(edges)]
    withdrawn = gift(rich, 32, battle.left_room)
    book(*gifts, withdrawn, transfer(rich, 16, room=battle.left_room, currency="bean"))
    book(refund_of(withdrawn), refund_of(gifts[0]))

    assert score(battle) == score(battle) == (6, 0, False)


def test_a_gift_is_held_for_seven_days_and_its_refund_leaves_the_rest_alone(rich, on_bus):
    old, fresh = (gift(rich, 10_000, at_ms=now_ms() - hours * HOUR_MS) for hours in (169, 167))
    book(old, fresh)
    before = on_bus(earnings.standings_of("s"))["diamond"]
    book(refund_of(fresh))
    after = on_bus(earnings.standings_of("s"))["diamond"]

    assert [(each.held, each.available) for each in (before, after)] == [(3333, 3333), (0, 3333)]


def test_earnings_are_audited_and_rebuilt_from_the_ledger(rich, monkeypatch):
    monkeypatch.setattr("wallet.books.earnings.CHUNK", 2)
    for hours in range(1, 6):
        monkeypatch.setattr("wallet.books.ledger.now_ms", lambda h=hours: now_ms() + h * HOUR_MS)
        book(sent := gift(rich, hours), gift(rich, 7), refund_of(sent))
    rows = Earning.objects.using(SHARD).order_by("pk").values_list()
    right = list(rows.all())
    assert audit()[0] == []

    sql("DELETE FROM wallet_earning")
    sql(import_module("wallet.migrations.0005_earnings_so_far").ADD_UP)
    assert list(rows.all()) == right
    sql("UPDATE wallet_earning SET shares = 1 LIMIT 2")
    sql("DELETE FROM wallet_earning ORDER BY booked_quarter DESC LIMIT 1")
    assert [each.check for each in audit(repair=True)[0]] == ["earnings"] * 3
    assert list(rows.all()) == right
