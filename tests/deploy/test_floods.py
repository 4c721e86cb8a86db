"""nginx's limits on a viewer and on an address."""

import json
import re
import resource
import socket
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from websockets.exceptions import InvalidStatus

from ops.moving.uploads import MAX_BYTES as MAX_IMPORT_BYTES
from tests.client import Socket, at_once
from tests.deploy.gateway import IMPORT, client_at, in_front_of, refusal


def connection_from(address, gateway):
    plain = socket.create_connection(("127.0.0.1", gateway.port), 30, (address, 0))
    return gateway.tls.wrap_socket(plain, server_hostname="127.0.0.1")


def begin_post(connection, path, length):
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length}\r\n"
    connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
    return int(connection.recv(4096).split()[1])


def test_a_viewer_who_floods_is_slowed_but_not_a_neighbour_or_the_platform(platform):
    flooder, neighbours = platform.new_viewer(), [platform.new_viewer() for _ in range(50)]
    started = time.monotonic()
    flood = [flooder.get("gifts") for _ in range(250)]
    refused = [response for response in flood if response.status_code != 200]

    assert 100 <= len(flood) - len(refused) <= 101 + 20 * (time.monotonic() - started)
    assert set(map(refusal, refused)) == {(429, "rate_limited", "1")}
    assert {viewer.get("gifts").status_code for viewer in neighbours * 5} == {200}
    assert {platform.get("gifts").status_code for _ in range(250)} == {200}


@pytest.mark.parametrize("in_subprotocol", [False, True])
def test_a_viewer_has_32_sockets_whatever_the_neighbours_have(
    platform, gateway, room, in_subprotocol
):
    def watch(viewer):
        if not in_subprotocol:
            return viewer.watch(room, ssl=gateway.tls)
        subprotocols = [f"bearer.{viewer.credential}", "giftroom.v1"]
        return Socket(viewer.socket_url(room), subprotocols=subprotocols, ssl=gateway.tls)

    greedy = platform.new_viewer()
    with ExitStack() as sockets:
        for viewer in [greedy] * 32 + [platform.new_viewer() for _ in range(5)]:
            sockets.enter_context(watch(viewer))
        with pytest.raises(InvalidStatus) as refused, watch(greedy):
            pass
    assert json.loads(refused.value.response.body)["code"] == "rate_limited"


@pytest.mark.heavy
def test_an_address_has_a_rate_that_no_made_up_key_lifts(platform, gateway):
    path = "/static/giftroom/time.js"  # from the cache, so that nginx alone sets the pace
    ask = f"HEAD {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer grk_{'x' * 43}\r\n\r\n"

    def pipeline(_):
        with connection_from("127.0.0.3", gateway) as connection:
            connection.sendall(ask.encode() * 500)
            answers = b""
            while answers.count(b"\r\n\r\n") < 500:
                answers += connection.recv(2**20)
        return re.findall(rb"HTTP/1.1 (\d+)", answers)

    platform.get(gateway.url + path).raise_for_status()
    started = time.monotonic()
    statuses = Counter(
        status for _ in range(10) for batch in at_once(4, pipeline) for status in batch
    )

    assert statuses.keys() == {b"200", b"429"}
    assert 4000 <= statuses[b"200"] <= 4001 + 2000 * (time.monotonic() - started)


@pytest.mark.heavy
def test_an_address_has_5000_connections(nodes):
    _, most_files = limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as cleanup:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 16_384), most_files))
        cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        gateway = cleanup.enter_context(in_front_of(*(node.port for node in nodes)))

        def probe(address):
            with client_at(address, gateway) as client:
                return client.get("/healthz")

        held = []
        for count in range(1, 5001):
            if count == 5000:
                assert probe("127.0.0.4").status_code == 200
            held.append(cleanup.enter_context(connection_from("127.0.0.4", gateway)))
            assert begin_post(held[-1], "/api/v1/topups", 1000) == 100
            if count % 250 == 0:
                for connection in held:
                    connection.sendall(b" ")  # or the first would time out before the last is in

        assert refusal(probe("127.0.0.4")) == (429, "rate_limited", "1")
        assert probe("127.0.0.5").status_code == 200


def test_sign_ins_are_slowed_by_address(gateway):
    with client_at("127.0.0.6", gateway) as browser:
        statuses = [browser.post("/admin/login/").status_code for _ in range(30)]
        assert (statuses[:21], set(statuses[21:]) - {403}) == ([403] * 21, {429})
        assert browser.get("/admin/login/").status_code == 200


def test_only_an_import_may_be_huge_and_an_address_has_two_at_a_time(gateway):
    with ExitStack() as connections:

        def offer(path, length):
            return begin_post(
                connections.enter_context(connection_from("127.0.0.7", gateway)), path, length
            )

        assert offer("/admin/gifts/gift/add/", 11 * 2**20) == 413
        assert offer(IMPORT, MAX_IMPORT_BYTES + 2 * 2**20) == 413
        assert [offer(IMPORT, MAX_IMPORT_BYTES + 1000) for _ in range(3)] == [100, 100, 429]
