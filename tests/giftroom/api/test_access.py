import time

import jwt
import pytest

from tests.client import Caller, eventually, problem, unique


def test_a_token_that_proves_nothing_is_unauthenticated(platform):
    claims = {"sub": "u", "exp": time.time() + 60}
    secret = platform.stack["jwt_secret"]
    credentials = [
        "nonsense",
        "a.b.c",
        "grk_unknown",
        jwt.encode(claims, None, "none"),
        jwt.encode(claims, "another secret of a proper length"),
        jwt.encode(claims, secret, "HS384"),
        jwt.encode({"sub": "u"}, secret),
        jwt.encode({"exp": claims["exp"]}, secret),
        platform.token("u", exp=int(time.time()) - 1),
        platform.token("u", exp=float("inf")),
        platform.token("u", exp=[1]),
        platform.token("u", nbf=int(time.time()) + 600),
        platform.token("not an id"),
        platform.token("u", name="x" * 9000),
    ]
    responses = [Caller(platform.http, token).get("wallet") for token in credentials]
    responses.append(platform.http.get("wallet"))

    assert {problem(response) for response in responses} == {(401, "unauthenticated")}
    assert responses[0].headers["WWW-Authenticate"] == "Bearer"


def test_a_remembered_token_still_expires(platform):
    viewer = platform.new_viewer(exp=int(time.time()) + 2)
    assert viewer.balance() == 0
    time.sleep(2)

    assert problem(viewer.get("wallet")) == (401, "unauthenticated")


def test_a_guest_watches_but_does_not_send(platform, room):
    guest = platform.new_viewer(coins=10, watch_only=True)

    assert problem(guest.send(room)) == (403, "forbidden")
    with guest.watch(room) as socket:
        socket.say(type="send", key="k", gift="heart", quantity=1)
        assert socket.next("error")["code"] == "forbidden"


SERVER_CALLS = [
    ("PUT", "gifts/g"),
    ("PUT", "rooms/r"),
    ("POST", "topups"),
    ("GET", "topups/p"),
    ("POST", "debits"),
    ("POST", "grants"),
    ("GET", "users/u/wallet"),
    ("GET", "users/u/statement"),
    ("POST", "orders/o/refund"),
]


@pytest.mark.parametrize(("method", "path"), SERVER_CALLS)
def test_a_viewer_is_no_server(viewer, method, path):
    assert problem(viewer.call(method, path, {})) == (403, "forbidden")


def test_a_server_is_no_viewer(platform, room):
    assert problem(platform.post(f"rooms/{room}/gifts", {})) == (403, "forbidden")
    assert problem(platform.get("wallet")) == (403, "forbidden")


def test_someone_elses_order_stays_hidden(platform, viewer, room):
    order = viewer.send(room).json()
    stranger = platform.new_viewer()

    assert problem(stranger.get(f"orders/{order['id']}")) == (404, "not_found")
    assert problem(stranger.get(f"orders?user={viewer.id}")) == (403, "forbidden")
    assert stranger.get("orders").json() == {"results": [], "next": None}
    assert platform.get(f"orders/{order['id']}").json()["user"] == viewer.id


def test_a_key_works_at_once_within_its_scopes_until_it_is_revoked(live, platform):
    name = unique("key")
    key = live.run("api_key", "create", name, "--scopes", "grants").stdout.strip()
    server = Caller(platform.http, key)
    allowed = [call for call in SERVER_CALLS if server.call(*call, {}).status_code != 403]
    assert allowed == [("POST", "grants")]

    live.run("api_key", "revoke", name)
    eventually(lambda: server.get("gifts").status_code == 401, seconds=2)
    assert f"{name}: revoked" in live.run("api_key", "list").stdout


def test_metrics_need_a_key_and_add_up_over_processes(platform, viewer, room):
    def accepted():
        lines = platform.get(url).text.splitlines()
        name = 'giftroom_send_seconds_count{outcome="accepted"}'
        return sum(float(line.split()[1]) for line in lines if line.startswith(name))

    url = f"{platform.stack['url']}/metrics"
    before = accepted()
    for _ in range(10):
        viewer.call(
            "POST",
            f"rooms/{room}/gifts",
            {"gift": "heart", "quantity": 1},
            key=unique(),
            headers={"Connection": "close"},
        )

    assert accepted() == before + 10
    assert 'giftroom_backlog{shard="shard0"}' in platform.get(url).text
    assert platform.http.get(url).status_code == 401
    assert viewer.get(url).status_code == 403


def test_a_page_on_another_origin_may_call(platform):
    preflight = platform.http.options("rooms/r/gifts", headers={"Origin": "https://app.example"})

    assert preflight.headers["Access-Control-Allow-Origin"] == "*"
    assert "Idempotency-Key" in preflight.headers["Access-Control-Allow-Headers"]
