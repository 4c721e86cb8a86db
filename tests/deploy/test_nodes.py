"""Two nodes behind the gateway act as one."""

import time
from collections import Counter
from contextlib import ExitStack

from tests.client import at_once, eventually, problem


def nodes_that(gateway, path, status):
    return {line["node"] for line in gateway.requests(path) if line["status"] == str(status)}


def test_a_users_limit_holds_across_nodes(gateway, nodes, viewer, room):
    started = time.monotonic()
    responses = [viewer.send(room) for _ in range(90)]
    refused = [response for response in responses if response.status_code != 201]

    assert 60 <= 90 - len(refused) <= 60 + (time.monotonic() - started)
    assert set(map(problem, refused)) == {(429, "rate_limited")}
    assert viewer.balance() == 1000 - 90 + len(refused)
    for status in (201, 429):
        assert nodes_that(gateway, f"{room}/gifts", status) == {node.address for node in nodes}


def test_a_rooms_limit_holds_across_nodes(platform, gateway, nodes, staff, room):
    staff.set_switch(room, "limit", sends_per_second=6)
    viewers = [platform.new_viewer(coins=100) for _ in range(4)]
    time.sleep(2 - time.time() % 1)  # the switch has arrived, and a second begins
    first_second = int(time.time())
    statuses = Counter(viewers[n % 4].send(room).status_code for n in range(40))
    seconds = int(time.time()) - first_second + 1

    assert statuses.keys() == {201, 429}
    assert 6 <= statuses[201] <= 6 * seconds
    for status in (201, 429):
        assert nodes_that(gateway, f"{room}/gifts", status) == {node.address for node in nodes}


def test_a_wallet_and_a_key_are_spent_once_across_nodes(platform, gateway, nodes, room):
    viewer = platform.new_viewer(coins=60)
    repeats = at_once(20, lambda _: viewer.send(room, "rose", key="once"))
    others = at_once(20, lambda _: viewer.send(room, "rose"))

    assert {(r.status_code, r.text) for r in repeats} == {(201, repeats[0].text)}
    assert Counter(response.status_code for response in others) == {201: 5, 402: 15}
    assert viewer.balance() == 0
    assert nodes_that(gateway, f"{room}/gifts", 201) == {node.address for node in nodes}


def test_sockets_on_both_nodes_see_one_stream(platform, gateway, nodes, room):
    sender = platform.new_viewer(coins=10_000)
    with ExitStack() as sockets:
        watchers = [platform.new_viewer().watch(room, ssl=gateway.tls) for _ in range(4)]
        watchers = [sockets.enter_context(watcher) for watcher in watchers]
        orders = [sender.send(room, gift).json()["id"] for gift in ("rose", "rocket") * 4]
        for _ in range(6):
            sender.send(room, "heart", combo_id="taps").raise_for_status()
        streams = [watcher.gifts(14) for watcher in watchers]
        eventually(lambda: platform.get(f"rooms/{room}").json()["viewers"] == 4)

    singles = [[event for event in stream if not event["combo_id"]] for stream in streams]
    assert singles == [singles[0]] * 4
    assert sorted(event["id"] for event in singles[0]) == sorted(orders)
    assert {max(event["combo_count"] for event in stream) for stream in streams} == {6}
    assert len({(watcher.last["epoch"], watcher.last["offset"]) for watcher in watchers}) == 1
    both = {node.address for node in nodes}
    assert nodes_that(gateway, f"{room}/gifts", 201) == both
    eventually(lambda: nodes_that(gateway, f"/ws/v1/rooms/{room}", 101) == both)
