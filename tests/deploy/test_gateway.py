"""What nginx itself does, in front of two real nodes."""

import http.client
import json
import os
import re
import resource
import signal
import socket
import ssl
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from hashlib import sha256

import httpx
import pytest
from websockets.exceptions import InvalidStatus

from gifts.tokens import MAX_TOKEN_LENGTH
from ops.moving.uploads import MAX_BYTES as MAX_IMPORT_BYTES
from tests import effects
from tests.client import Platform, Socket, Viewer, at_once, eventually, problem, query, unique
from tests.deploy.gateway import in_front_of
from tests.deploy.processes import free_port
from tests.staff import rows_of

IMPORT = "/admin/ops/balanceimport/upload/"


def refusal(response):
    """As a page on another origin would read it."""
    assert response.headers["Access-Control-Allow-Origin"] == "*"
    assert "Retry-After" in response.headers["Access-Control-Expose-Headers"]
    assert response.json().keys() == {"type", "title", "status", "code", "detail"}
    return *problem(response), response.headers.get("Retry-After")


def client_at(address, gateway):
    transport = httpx.HTTPTransport(verify=gateway.tls, local_address=address)
    return httpx.Client(base_url=gateway.url, transport=transport, trust_env=False, timeout=30)


def connection_from(address, gateway):
    plain = socket.create_connection(("127.0.0.1", gateway.port), 30, (address, 0))
    return gateway.tls.wrap_socket(plain, server_hostname="127.0.0.1")


def begin_post(connection, path, length):
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length}\r\n"
    connection.sendall(f"{head}Expect: 100-continue\r\n\r\n".encode())
    return int(connection.recv(4096).split()[1])


def test_plain_http_is_only_redirected(gateway):
    response = httpx.get(f"http://127.0.0.1:{gateway.plain_port}/api/v1/gifts?a=1", trust_env=False)
    assert response.status_code == 308
    assert response.headers["Location"] == "https://127.0.0.1/api/v1/gifts?a=1"


def test_a_missing_slash_is_added_without_naming_the_gateways_port(platform, gateway):
    assert platform.get(f"{gateway.url}/admin").headers["Location"] == "/admin/"


def test_tls_offers_http2_and_only_authenticated_ciphers(gateway):
    def negotiate(ciphers):
        tls = ssl.create_default_context(cafile=gateway.folder / "tls.crt")
        tls.maximum_version = ssl.TLSVersion.TLSv1_2
        tls.set_ciphers(ciphers)
        tls.set_alpn_protocols(["h2"])
        plain = socket.create_connection(("127.0.0.1", gateway.port))
        with tls.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
            return connection.selected_alpn_protocol()

    assert negotiate("ECDHE+AESGCM") == "h2"
    with pytest.raises(ssl.SSLError, match="HANDSHAKE_FAILURE"):
        negotiate("ALL:!AESGCM:!CHACHA20")


def test_the_longest_token_works_for_a_call_and_a_browsers_socket(platform, gateway, room):
    user = platform.new_viewer(coins=5).id
    padding = (MAX_TOKEN_LENGTH - len(platform.token(user, padding=""))) * 3 // 4 - 1
    viewer = platform.new_viewer(user=user, padding="x" * padding)
    subprotocols = ["giftroom.v1", f"bearer.{viewer.credential}"]

    assert len(viewer.credential) > MAX_TOKEN_LENGTH - 4
    with Socket(viewer.socket_url(room), subprotocols=subprotocols, ssl=gateway.tls) as watching:
        order = viewer.send(room).json()
        assert [event["id"] for event in watching.gifts(1)] == [order["id"]]


def test_a_payment_id_reaches_the_node_as_it_was_written(platform):
    payment = f"{unique()}//a/../b"
    platform.post("topups", {"user": unique(), "amount": 1, "payment_id": payment})
    assert platform.get(f"topups/{payment.replace('/', '%2F')}").json()["payment_id"] == payment


def test_what_is_too_large_is_refused_in_the_apis_words(platform, gateway, viewer, room):
    def send(content):
        headers = {"Idempotency-Key": unique()}
        return viewer.post(f"rooms/{room}/gifts", content=content, headers=headers)

    largest = b'{"gift": "heart", "quantity": 1}'.ljust(64 * 1024)
    assert send(largest).status_code == 201
    assert refusal(send(largest + b" ")) == (413, "too_large", None)
    assert refusal(send(iter([largest, b" "]))) == (413, "too_large", None)
    for response in (viewer.get("wallet", headers={"A": "a" * 20_000}), viewer.get("a" * 20_000)):
        assert refusal(response) == (400, "invalid_request", None)
    assert [bool(line["node"]) for line in gateway.requests(f"{room}/gifts")] == [1, 0, 0]


def test_a_nodes_own_refusals_pass_through(platform, room):
    response = platform.new_viewer().send(room)
    assert problem(response) == (402, "insufficient_balance")
    assert platform.get("orders/none").json()["detail"] == "There is no such order."


def test_metrics_are_not_served_through_the_gateway(platform, gateway):
    assert refusal(platform.get(f"{gateway.url}/metrics")) == (404, "not_found", None)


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


def test_a_client_cannot_choose_its_address_or_scheme(stack, gateway, viewer, room):
    name = unique("staff")
    forged = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "http", "Origin": gateway.url}
    with client_at("127.0.0.2", gateway) as browser:
        assert browser.get("/admin/login/", headers=forged).status_code == 200
        fields = {"csrfmiddlewaretoken": browser.cookies["csrftoken"], "password": "wrong"}
        browser.post("/admin/login/", data={"username": name, **fields}, headers=forged)

    attempts = "SELECT ip_address FROM axes_accessattempt WHERE username = %s"
    assert query(stack.description()["database_url"], attempts, name) == (("127.0.0.2",),)
    viewer.sends(room, "heart", "heart")
    following = viewer.get("orders?limit=1", headers=forged).json()["next"]
    assert following.startswith(f"{gateway.url}/api/v1/orders?")


def test_no_credential_reaches_the_logs(platform, gateway, viewer, room):
    token = viewer.credential
    platform.get(f"rooms/{room}?key={platform.credential}", headers={"Referer": f"/?t={token}"})
    url = f"{viewer.socket_url(room)}?token={token}"
    with Socket(url, subprotocols=["giftroom.v1", f"bearer.{token}"], ssl=gateway.tls):
        pass

    eventually(lambda: len(gateway.requests(room)) == 3)
    for log in gateway.folder.glob("*.log"):
        assert not re.search("eyJ|gr[ko]_", log.read_text())


def test_the_largest_effect_is_uploaded_and_then_served_from_the_cache(platform, gateway, staff):
    effect = (effects.vap() + b"\0\0\0\0free" + os.urandom(8)).ljust(8 * 2**20, b"\0")
    path = f"/assets/{sha256(effect).hexdigest()}.mp4"
    assert platform.get(gateway.url + path).status_code == 404
    files = {"new_effect": ("a.mp4", effect), "new_icon": ("a.png", effects.png())}
    assert staff.add_gift(unique("gift"), **files).history

    for query_string in ("", "?again"):
        served = platform.get(gateway.url + path + query_string)
        assert (served.content, served.headers["Access-Control-Allow-Origin"]) == (effect, "*")
    part = platform.get(gateway.url + path, headers={"Range": "bytes=4-7"})

    assert (part.status_code, part.content) == (206, effect[4:8])
    eventually(lambda: len(gateway.requests(path)) == 4)
    assert [line["cache"] for line in gateway.requests(path)] == ["MISS", "MISS", "HIT", "HIT"]


def test_the_cache_holds_nothing_but_public_files(platform, gateway, staff, viewer):
    script = "/static/giftroom/giftroom.js"
    with closing(
        http.client.HTTPSConnection("127.0.0.1", gateway.port, context=gateway.tls)
    ) as raw:
        raw.request("GET", f"/api/v1/topups/../../..{script}")
        assert b"joinRoom" in raw.getresponse().read()
    assert staff.get(gateway.url + script).headers["Content-Encoding"] == "gzip"
    for response in (viewer.get("wallet"), viewer.get("gifts"), staff.get("")):
        response.raise_for_status()

    kept = [file for file in (gateway.folder / "nginx-cache").rglob("*") if file.is_file()]
    keys = {re.search(rb"\nKEY: (.*)\n", file.read_bytes())[1].decode() for file in kept}
    assert script in keys
    assert {key.split("/")[1] for key in keys} <= {"assets", "static"}


def test_only_an_import_may_be_huge_and_an_address_has_two_at_a_time(gateway):
    with ExitStack() as connections:

        def offer(path, length):
            return begin_post(
                connections.enter_context(connection_from("127.0.0.7", gateway)), path, length
            )

        assert offer("/admin/gifts/gift/add/", 11 * 2**20) == 413
        assert offer(IMPORT, MAX_IMPORT_BYTES + 2 * 2**20) == 413
        assert [offer(IMPORT, MAX_IMPORT_BYTES + 1000) for _ in range(3)] == [100, 100, 429]


def test_a_large_import_arrives_whole(staff):
    user = unique("user")
    rows = "user,balance,note\n" + "".join(f"{user}-{n},2,{'x' * 12_000}\n" for n in range(950))
    page = staff.post(IMPORT.removeprefix("/admin/"), {"file": ("a.csv", rows)}, currency="diamond")

    assert len(rows) > 10 * 2**20
    assert staff.waits_for(page, "Wallets to credit 950 Amount +1,900 diamond")


def test_an_export_is_streamed(staff, viewer):
    export = staff.get("exports/", what="balances", first="2020-01-01", last="2020-01-01")

    assert export.headers["Transfer-Encoding"] == "chunked"
    assert {"user": viewer.id, "currency": "diamond", "balance": "1000"} in rows_of(export)


@contextmanager
def dying_node():
    """Reads each request, and hangs up without a word."""
    received = []

    def serve():
        while True:
            with listener.accept()[0] as connection:
                if not (request := connection.recv(65536)):
                    return
                received.append(request.split()[0])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield listener.getsockname()[1], received
        finally:
            socket.create_connection(listener.getsockname()).close()
            thread.join()


@contextmanager
def behind(stack, *ports):
    with (
        in_front_of(*ports) as gateway,
        Platform(stack.description() | {"url": gateway.url}, verify=gateway.tls) as platform,
    ):
        yield platform


def test_a_write_whose_node_died_is_unknown_and_not_sent_to_another(stack, nodes, viewer, room):
    with dying_node() as (port, received), behind(stack, port, nodes[0].port) as platform:
        viewer = Viewer(platform.http, viewer.credential, viewer.id)
        assert refusal(viewer.send(room)) == (503, "outcome_unknown", "1")
        assert [viewer.balance(), viewer.balance()] == [1000, 1000]
    assert received == [b"POST", b"GET"]


def test_a_node_that_is_down_costs_no_write(stack, nodes, room):
    with behind(stack, free_port(), nodes[0].port) as platform:
        viewer = platform.new_viewer(coins=10)
        assert {viewer.send(room).status_code for _ in range(10)} == {201}


def test_without_any_node_a_read_is_unavailable_and_a_write_unknown(stack):
    with behind(stack, free_port(), free_port()) as platform:
        assert refusal(platform.get("gifts")) == (503, "unavailable", "1")
        assert refusal(platform.top_up("alice", 1)) == (503, "outcome_unknown", "1")
        assert refusal(platform.put("rooms/a", {})) == (503, "outcome_unknown", "1")
        page = platform.get(f"{platform.stack['url']}/admin/")
        assert (page.status_code, page.headers["Content-Type"]) == (502, "text/html")


@pytest.mark.heavy
def test_a_write_to_a_frozen_node_is_unknown_and_its_repeat_is_charged_once(nodes, viewer, room):
    with ExitStack() as thaw:
        for node in nodes:
            node.running.send_signal(signal.SIGSTOP)
            thaw.callback(node.running.send_signal, signal.SIGCONT)
        assert refusal(viewer.send(room, key="k")) == (503, "outcome_unknown", "1")

    eventually(lambda: viewer.send(room, key="k").status_code == 201)
    assert viewer.balance() == 999
