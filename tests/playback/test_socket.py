import json
import time
from contextlib import ExitStack

import pytest
from websockets.exceptions import ConnectionClosed

from tests.client import Socket, Viewer, at_once, close_code, unique


def test_a_gift_reaches_every_viewer_of_its_room_and_no_other(platform, room):
    sender = platform.new_viewer(coins=1000, name="<b>小明</b>")
    with ExitStack() as open_sockets:
        sockets = [open_sockets.enter_context(platform.new_viewer().watch(room)) for _ in range(6)]
        elsewhere = open_sockets.enter_context(sender.watch(platform.new_room()))
        order = sender.send(room, "rocket").json()
        [event], *others = [socket.gifts(1) for socket in sockets]

        assert others == [[event]] * 5
        assert elsewhere.is_quiet()
    assert sockets[0].hello["recovered"] is False
    assert (event["id"], event["lane"], event["tier"]) == (order["id"], "fullscreen", "top")
    assert event["sender"] == {"id": sender.id, "name": "<b>小明</b>"}


def test_the_server_counts_a_combo_per_sender_over_all_processes(platform, viewer, room):
    with viewer.watch(room) as socket:
        at_once(30, lambda n: viewer.send(room, quantity=2, combo_id="c", key=f"k{n % 20}"))
        events = socket.gifts(40)
        platform.new_viewer(coins=1).send(room, combo_id="c")
        [other] = socket.gifts(1)

    running = 0
    for event in events:
        running += event["quantity"]
        assert event["combo_count"] == running
    assert other["combo_count"] == 1


def test_a_storm_adds_up_exactly(platform, room):
    senders = [platform.new_viewer(coins=5000) for _ in range(20)]
    with senders[0].watch(room) as socket:
        at_once(200, lambda n: senders[n % 20].send(room, "rocket" if n % 41 == 0 else "heart"))

        assert sum(event["tier"] == "top" for event in socket.gifts(200)) == 5
        assert socket.is_quiet()


def test_an_anonymous_gift_reveals_nothing_of_its_sender(viewer, room):
    with viewer.watch(room) as socket:
        viewer.send(room, combo_id="mine")
        socket.gifts(1)
        order = viewer.send(room, combo_id="mine", anonymous=True).json()
        [event] = socket.gifts(1)

    assert (event["sender"], event["combo_count"]) == (None, 1)
    assert not any(secret in json.dumps(event) for secret in (viewer.id, order["id"][:14], "mine"))


def test_a_send_over_the_socket_shares_its_key_with_rest(viewer, room):
    with viewer.watch(room) as socket:
        socket.say(type="send", key="k", gift="rose", quantity=2)
        sent = socket.next("sent")
        socket.say(type="send", key="k", gift="rose", quantity=3)
        error = socket.next("error")

    assert (sent["key"], sent["order"]["balance"]) == ("k", 980)
    assert (error["key"], error["code"]) == ("k", "idempotency_mismatch")
    assert viewer.send(room, "rose", 2, key="k").json() == sent["order"]


@pytest.mark.parametrize(
    ("message", "key"),
    [
        ("{", None),
        ("[]", None),
        (b"\xff", None),
        ('{"type": "dance", "key": "k"}', "k"),
        ('{"type": "send", "gift": "heart", "quantity": 1}', None),
        ('{"type": "send", "key": "k", "gift": "heart", "quantity": 0}', "k"),
        ('{"type": "send", "x": ' + "[" * 3000, None),
    ],
    ids=range(7),
)
def test_a_bad_message_gets_an_error_and_the_socket_stays_open(viewer, room, message, key):
    with viewer.watch(room) as socket:
        socket.connection.send(message)
        error = socket.next("error")
        socket.say(type="send", key="next", gift="heart", quantity=1)

        assert (error["code"], error["key"]) == ("invalid_request", key)
        assert socket.next("sent")["order"]["balance"] == 999


def test_an_oversized_message_closes_the_socket(viewer, room):
    with viewer.watch(room) as socket:
        socket.say(type="send", key="k" * 10_000)
        with pytest.raises(ConnectionClosed, match="1009"):
            socket.next("error")


def test_a_browser_authenticates_with_subprotocols(viewer, room):
    offered = ["giftroom.v1", f"bearer.{viewer.credential}"]
    with Socket(viewer.socket_url(room), subprotocols=offered) as socket:
        assert (socket.connection.subprotocol, socket.hello["type"]) == ("giftroom.v1", "hello")


def test_close_codes_say_what_is_wrong(platform, viewer, room):
    expiring = platform.new_viewer(exp=int(time.time()) + 2)

    assert close_code(Socket(viewer.socket_url(room))) == 4401
    assert close_code(Viewer(platform.http, "forged", "").watch(room)) == 4401
    assert close_code(viewer.watch(unique())) == 4404
    assert close_code(expiring.watch(room)) == 4401


def test_a_viewer_who_returns_gets_what_was_missed_once(viewer, room):
    with viewer.watch(room) as socket:
        viewer.send(room)
        socket.gifts(1)
    missed = {viewer.send(room, "rose").json()["id"] for _ in range(3)}

    for _ in range(4):
        with viewer.watch(room, socket.last) as again:
            assert again.hello["recovered"] is True
            assert {event["id"] for event in again.gifts(3)} == missed
    with viewer.watch(room, again.last) as up_to_date:
        assert up_to_date.hello["recovered"] is True
        assert up_to_date.is_quiet()


@pytest.mark.parametrize(
    "change", [{"epoch": "other"}, {"offset": "9-999"}, {"offset": "x"}, {"epoch": "%C3%A9"}]
)
def test_an_unknown_place_is_not_recovered_and_replays_nothing(viewer, room, change):
    with viewer.watch(room) as socket:
        viewer.send(room)
        socket.gifts(1)
    with viewer.watch(room, {**socket.hello, **change}) as again:
        assert again.hello["recovered"] is False
        assert again.is_quiet()
