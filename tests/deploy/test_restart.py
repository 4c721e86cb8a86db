"""Nodes are stopped and started again while the room goes on."""

import json
import resource
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.client import Platform, Viewer, eventually, query
from tests.deploy.crowd import Crowd
from tests.deploy.nodes import Node
from tests.stack import assert_audit_passes

pytestmark = pytest.mark.heavy


def sent_to(room, sends):
    quantities = Counter()
    for send in sends:
        if send.room == room:
            quantities[send.gift] += send.quantity
    return quantities


@pytest.mark.parametrize("pause_s", [0, 3])
def test_a_rolling_restart_loses_no_gift_and_no_viewers_place(
    stack, platform, gateway, nodes, pause_s
):
    """Without a pause, the second node goes while the gateway still counts the first as failed."""
    with Crowd(platform, gateway) as crowd:
        eventually(lambda: len(crowd.sends) > 300, 60)
        started, sends_before = time.monotonic(), len(crowd.sends)
        for node in nodes * 2:
            node.stop()
            node.start()
            node.wait_until_ready()
            time.sleep(pause_s)
        rate = (len(crowd.sends) - sends_before) / (time.monotonic() - started)
        crowd.is_sending = False
        eventually(lambda: crowd.is_settled and crowd.is_seated, 30)
        accepted = [send for send in crowd.sends if send.order]
        sent = {room: sent_to(room, accepted) for room in crowd.rooms}
        with suppress(AssertionError):  # the comparison below says what is missing
            eventually(lambda: all(w.quantities == sent[w.room] for w in crowd.watchers))
        time.sleep(1)  # for whatever would come twice

    resumes = [recovered for watcher in crowd.watchers for recovered in watcher.recoveries]
    print(f"{dict(crowd.answers)}, {rate:.0f}/s, slowest {crowd.slowest_s:.2f} s, {len(resumes)=}")
    assert crowd.answers.keys() <= {"accepted", "outcome_unknown", "socket closed", "rate_limited"}
    assert crowd.slowest_s < 4, "for a while, no node took sends"
    for watcher in crowd.watchers:
        top_tier = {
            s.order for s in accepted if (s.room, s.gift) == (watcher.room, crowd.gifts[-1])
        }
        assert set(watcher.recoveries) == {True}
        assert watcher.quantities == sent[watcher.room]
        assert set(watcher.shown.values()) == {1}
        assert top_tier <= watcher.shown.keys()

    assert_audit_passes(stack)
    orders = "SELECT id, voided, details FROM wallet_entry WHERE kind = 'gift' AND room IN %s"
    booked = [
        (json.loads(details)["combo_id"], order, voided)
        for url in stack.description()["shard_urls"]
        for order, voided, details in query(url, orders, crowd.rooms)
    ]
    assert sorted(booked) == sorted((send.key, send.order, False) for send in accepted)


@contextmanager
def own_node(stack, folder, **options):
    node = Node(stack, folder, **options)
    node.start()
    try:
        node.wait_until_ready()
        with Platform(stack.description() | {"url": node.url}) as direct:
            yield node, direct
    finally:
        node.stop()


@contextmanager
def in_direct_mode(stack, platform, direct):
    def modes(platform):
        return set(platform.get(f"{platform.stack['url']}/readyz").json()["shards"].values())

    stack.run("shards", "direct").check_returncode()
    try:
        eventually(lambda: modes(direct) == {"direct"})
        yield
    finally:
        stack.run("shards", "auto").check_returncode()
        eventually(lambda: modes(platform) == {"cached"}, 30)


def test_a_send_over_a_socket_that_is_under_way_at_the_stop_still_plays(
    stack, platform, gateway, viewer, room, tmp_path
):
    slow_commit = "SELECT SLEEP(1) FROM wallet_shardstate FOR UPDATE"
    with (
        own_node(stack, tmp_path) as (node, direct),
        in_direct_mode(stack, platform, direct),
        viewer.watch(room, ssl=gateway.tls) as audience,
        Viewer(direct.http, viewer.credential, viewer.id).watch(room) as sender,
        ThreadPoolExecutor() as threads,
    ):
        for url in stack.description()["shard_urls"]:
            threads.submit(query, url, slow_commit)
        time.sleep(0.1)
        sender.say(type="send", key="last", gift="heart", quantity=2)
        time.sleep(0.05)
        node.stop()

        eventually(lambda: viewer.balance() == 998)
        assert [event["quantity"] for event in audience.gifts(2)] == [2]


def test_a_node_takes_more_sockets_than_the_soft_limit_on_its_files(stack, room, tmp_path):
    def as_in_a_container():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 1000))

    with (
        own_node(stack, tmp_path, preexec_fn=as_in_a_container) as (_, direct),
        ExitStack() as held,
    ):
        viewer = direct.new_viewer()
        sockets = [held.enter_context(viewer.watch(room)) for _ in range(150)]
        assert {socket.hello["type"] for socket in sockets} == {"hello"}
