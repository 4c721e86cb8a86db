import socket as tcp
import time

import pytest
from websockets.exceptions import ConnectionClosed

from tests.client import at_once, eventually, unique


def test_a_refreshed_token_keeps_the_socket_open(platform, room):
    viewer = platform.new_viewer(coins=5, exp=int(time.time()) + 2)
    with viewer.watch(room) as socket:
        socket.say(type="refresh", token=platform.token(viewer.id, name="New name"))
        assert socket.next("refreshed")["viewer"]["expires_in"] > 3000
        time.sleep(2.2)
        socket.say(type="send", key="k", gift="heart", quantity=1)
        assert socket.gifts(1)[0]["sender"]["name"] == "New name"


def test_a_refresh_cannot_change_the_user(platform, viewer, room):
    with viewer.watch(room) as socket:
        socket.say(type="refresh", token=platform.token(unique()))
        assert socket.next("error")["code"] == "forbidden"
        socket.say(type="refresh", token="forged")
        assert socket.next("error")["code"] == "unauthenticated"
        socket.say(type="ping")
        assert socket.next("pong") == {"type": "pong"}


def test_a_flood_of_messages_closes_the_socket(viewer, room):
    def flood():
        for _ in range(1000):
            socket.say(type="ping")
        socket.next("gifts")

    with viewer.watch(room) as socket, pytest.raises(ConnectionClosed, match="4429"):
        flood()


def test_a_slow_viewer_is_closed_and_resumes_while_others_keep_up(platform, room):
    """Top-tier gifts with long names fill the connection soonest."""
    looks = {"name": "长" * 100, "avatar": "/" + "a" * 499}
    fans = [platform.new_viewer(coins=100_000, **looks) for _ in range(10)]
    narrow = tcp.socket()
    narrow.setsockopt(tcp.SOL_SOCKET, tcp.SO_RCVBUF, 2048)
    narrow.connect(("127.0.0.1", platform.http.base_url.port))
    viewer, sent, received = platform.new_viewer(), [], []

    def send(count):
        sent.extend(at_once(count, lambda n: fans[n % 10].send(room, "rocket").json()["id"]))
        assert len(quick.gifts(count)) == count

    def read_slow():
        while True:
            received.extend(event["id"] for event in slow.next("gifts")["events"])

    with viewer.watch(room, sock=narrow, max_queue=1) as slow, viewer.watch(room) as quick:
        for _ in range(10):
            send(20)
        time.sleep(10.1)
        send(1)
        with pytest.raises(ConnectionClosed, match="4408"):
            read_slow()
    assert len(received) < len(sent)
    with viewer.watch(room, slow.last) as again:
        received += [event["id"] for event in again.gifts(len(sent) - len(received))]
    assert sorted(received) == sorted(sent)


def test_telemetry_reaches_prometheus_once_and_only_under_known_labels(platform, viewer, room):
    def missing():
        return platform.metric('giftroom_client_renders_total{format="vap",outcome="missing"}')

    before, renders = missing(), {"format": "vap", "outcome": "missing", "count": 3}
    with viewer.watch(room) as socket:
        for _ in range(2):
            socket.say(type="telemetry", renders=[renders])
        socket.say(type="telemetry", renders=[{**renders, "outcome": "anything"}])
        assert socket.next("error")["code"] == "invalid_request"
    eventually(lambda: missing() == before + 3)
