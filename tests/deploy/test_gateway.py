"""What nginx passes on, caches and keeps to itself, in front of two real nodes."""

import http.client
import os
import re
import socket
import ssl
from contextlib import closing
from hashlib import sha256

import httpx
import pytest

from gifts.tokens import MAX_TOKEN_LENGTH
from tests import effects
from tests.client import Socket, eventually, problem, query, unique
from tests.deploy.gateway import IMPORT, client_at, refusal
from tests.staff import rows_of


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
