import re
import time
from collections import Counter

import pytest

from tests.client import at_once, eventually, problem, query, unique


def test_a_gift_is_charged_and_then_confirmed_in_one_shard(platform, viewer, room):
    response = viewer.send(room, "rose", 3)
    order = response.json()

    assert response.status_code == 201
    assert order == {"id": order["id"], "status": "pending", "amount": 30, "balance": 970}
    assert "Idempotent-Replayed" not in response.headers
    eventually(lambda: viewer.status_of(order["id"]) == "confirmed")
    in_ledger = "SELECT amount FROM wallet_entry WHERE id = %s"
    found = [query(url, in_ledger, order["id"]) for url in platform.stack["shard_urls"]]
    assert sorted(found) == [(), ((30,),)]


def test_200_sends_at_once_against_coins_for_50_make_exactly_50_orders(platform):
    viewer = platform.new_viewer(coins=500)
    rooms = [platform.new_room() for _ in range(5)]
    responses = at_once(200, lambda n: viewer.send(rooms[n % 5], "rose"))

    assert Counter(response.status_code for response in responses) == {201: 50, 402: 150}
    balances = [response.json()["balance"] for response in responses if response.is_success]
    assert sorted(balances) == list(range(0, 500, 10))
    assert len(list(viewer.everything("orders?limit=7"))) == 50
    assert viewer.balance() == 0


def test_one_key_sent_100_times_at_once_is_charged_and_played_once(viewer, room):
    with viewer.watch(room) as socket:
        responses = at_once(100, lambda _: viewer.send(room, "rose", key="once"))
        assert len(socket.gifts(1)) == 1
        assert socket.is_quiet()

    assert {(r.status_code, r.text) for r in responses} == {(201, responses[0].text)}
    assert sum("Idempotent-Replayed" not in response.headers for response in responses) == 1
    assert viewer.balance() == 990


def test_a_repeat_outlives_a_new_price_a_withdrawal_and_a_pause(platform, viewer, room):
    gift = platform.new_gift(10)
    first = viewer.send(room, gift, key="k", expected_price=10)
    platform.put(f"gifts/{gift}", {"name": "n", "price": 99, "lane": "combo", "active": False})
    platform.put(f"rooms/{room}", {"paused": True})
    repeat = viewer.send(room, gift, key="k", expected_price=10)

    assert (repeat.json(), repeat.headers["Idempotent-Replayed"]) == (first.json(), "true")
    assert problem(viewer.send(room, gift)) == (404, "not_found")
    assert problem(viewer.send(room)) == (409, "room_paused")


@pytest.mark.parametrize(
    "other", [{"gift": "rose"}, {"quantity": 2}, {"combo_id": "c"}, {"anonymous": True}]
)
def test_a_key_with_other_content_is_a_mismatch(viewer, room, other):
    viewer.send(room, key="k")

    assert problem(viewer.send(room, key="k", **other)) == (422, "idempotency_mismatch")
    assert viewer.balance() == 999


def test_keys_and_users_are_case_sensitive_and_a_key_belongs_to_its_user(platform, room):
    name = unique("user")
    lower, upper = (platform.new_viewer(coins=9, user=user) for user in (name, name.upper()))
    for viewer, key in ((lower, "k"), (lower, "K"), (upper, "k")):
        viewer.send(room, key=key)

    assert (lower.balance(), upper.balance()) == (7, 8)


def test_a_refusal_does_not_use_up_the_key(platform, room):
    viewer = platform.new_viewer()
    assert problem(viewer.send(room, key="k")) == (402, "insufficient_balance")
    platform.top_up(viewer.id, 1)

    assert viewer.send(room, key="k").json()["balance"] == 0


def test_a_changed_price_is_never_charged_unawares_by_any_process(platform, viewer, room):
    gift = platform.new_gift(10)
    at_once(10, lambda _: viewer.send(room, gift, expected_price=10).raise_for_status())
    platform.put(f"gifts/{gift}", {"name": "n", "price": 20, "lane": "combo"})
    responses = at_once(10, lambda _: viewer.send(room, gift, expected_price=10))

    assert {problem(response) for response in responses} == {(409, "price_changed")}


def test_one_send_costs_at_most_10000(platform, room):
    viewer = platform.new_viewer(coins=50_000)

    assert problem(viewer.send(room, quantity=10_001)) == (400, "amount_too_large")
    assert viewer.send(room, quantity=10_000).status_code == 201


def test_a_user_may_burst_60_sends_in_a_room_over_all_processes(platform, viewer, room):
    started = time.monotonic()
    responses = at_once(90, lambda n: viewer.send(room, key=f"k{n}"))
    refused = [response for response in responses if not response.is_success]
    accepted = responses.index(next(response for response in responses if response.is_success))

    assert 60 <= 90 - len(refused) <= 60 + (time.monotonic() - started)
    assert {(*problem(r), r.headers["Retry-After"]) for r in refused} == {
        (429, "rate_limited", "1")
    }
    assert viewer.send(room, key=f"k{accepted}").status_code == 201
    assert viewer.send(platform.new_room()).status_code == 201


def test_a_rooms_limit_holds_over_all_processes_and_refusals_do_not_use_it(
    platform, operations, room
):
    operations.set_switch(room, "limit", sends_per_second=5)
    time.sleep(1)
    viewers = [platform.new_viewer(coins=100) for _ in range(4)]
    first_second = int(time.time())
    responses = at_once(60, lambda n: viewers[n % 4].send(room))
    seconds = int(time.time()) - first_second + 1

    statuses = Counter(response.status_code for response in responses)
    assert set(statuses) == {201, 429}
    assert 5 <= statuses[201] <= 5 * seconds
    time.sleep(1)
    broke = platform.new_viewer()
    assert {broke.send(room).status_code for _ in range(20)} == {402}


def test_each_currency_is_its_own_wallet(platform, viewer, room):
    gift = platform.new_gift(5, currency="gold")
    assert problem(viewer.send(room, gift)) == (402, "insufficient_balance")
    platform.top_up(viewer.id, 7, currency="gold")
    viewer.send(room, gift)

    assert viewer.get("wallet").json() == {"balances": {"diamond": 1000, "gold": 2}}


def test_a_gift_to_a_cohost_credits_the_cohost(platform, viewer):
    cohost = unique("cohost")
    room = platform.new_room(cohosts=[cohost])
    assert viewer.send(room, to="stranger").json()["field"] == "to"
    order = viewer.send(room, "rose", to=cohost).json()

    eventually(lambda: viewer.status_of(order["id"]) == "confirmed")
    credited = "SELECT balance FROM wallet_account WHERE name = %s"
    found = [query(url, credited, f"streamer:{cohost}") for url in platform.stack["shard_urls"]]
    assert sorted(found) == [(), ((10,),)]


def test_a_gift_that_staff_voided_shows_as_voided_and_costs_nothing(live, platform, viewer, room):
    poison = (
        f"CREATE TRIGGER poison BEFORE INSERT ON wallet_entry FOR EACH ROW IF NEW.room = '{room}' "
        "THEN SIGNAL SQLSTATE '45000'; END IF"
    )
    for url in platform.stack["shard_urls"]:
        query(url, poison)
    order = viewer.send(room, "star", key="k").json()
    listed = eventually(lambda: re.search(r"shard\d:\d+", live.run("dead_letters").stdout))
    assert live.run("dead_letters", "void", listed[0], "--reason", "hopeless").returncode == 0
    for url in platform.stack["shard_urls"]:
        query(url, "DROP TRIGGER poison")

    eventually(lambda: viewer.balance() == 1000)
    assert viewer.status_of(order["id"]) == "voided"
    assert viewer.send(room, "star", key="k").json() == {**order, "status": "voided"}
    assert problem(platform.refund(order["id"])) == (409, "order_voided")
