"""What still works while a part is down."""

import pytest

from tests.client import at_once, close_code, eventually, problem
from tests.faults.arena import PRICE, ROOMS

ROOM = ROOMS[0]

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("back_to_normal")]


def readiness(arena):
    return arena.platform.http.get(f"{arena.stack.url}/readyz")


def test_with_a_shard_down_its_loaded_wallets_send_and_the_other_shard_is_whole(arena):
    loaded, cold, elsewhere = arena.viewer_on(0), arena.viewer_on(0), arena.viewer_on(1)
    loaded.balance()
    arena.proxies["shard0"].cut()

    with elsewhere.watch(ROOM) as socket:
        order = loaded.send(ROOM, "rose").json()
        assert socket.gifts(1)[0]["id"] == order["id"]
    assert loaded.status_of(order["id"]) == "pending"
    assert problem(cold.send(ROOM, "rose")) == (503, "outcome_unknown")
    assert problem(cold.get("wallet")) == (503, "unavailable")
    assert arena.platform.top_up(elsewhere.id, 1, payment_id=arena.name_on(1)).status_code == 201
    other_order = elsewhere.send(ROOM, "rose").json()
    eventually(lambda: elsewhere.status_of(other_order["id"]) == "confirmed")
    assert readiness(arena).status_code == 200

    arena.proxies["shard0"].mend()
    eventually(lambda: loaded.get(f"orders/{order['id']}").json().get("status") == "confirmed")


def test_with_redis_frozen_sends_and_reads_go_straight_to_mysql(arena):
    viewer = arena.viewer_on(0)
    viewer.send(ROOM, "rose")
    with arena.frozen("wallet-redis"):
        response = eventually(lambda: (r := viewer.send(ROOM, "rose", key="k")).is_success and r)

        assert response.json()["status"] == "confirmed"
        assert viewer.balance() == 98 * PRICE
        eventually(lambda: set(readiness(arena).json()["shards"].values()) == {"direct"})


def test_with_the_bus_and_the_control_database_down_sends_go_on_and_are_drained(arena):
    viewer = arena.viewer_on(1)
    at_once(20, lambda _: viewer.send(ROOM, "rose"))
    arena.proxies["control"].cut()
    with arena.killed("bus-redis"):
        orders = at_once(10, lambda _: viewer.send(ROOM, "rose").raise_for_status().json())

        eventually(lambda: {viewer.status_of(order["id"]) for order in orders} == {"confirmed"})


def test_a_room_plays_on_after_the_bus_has_restarted(arena):
    viewer, room = arena.viewer_on(1), ROOMS[1]
    with viewer.watch(room) as socket:
        with arena.killed("bus-redis"):
            order = viewer.send(room, "rose").json()

        assert socket.gifts(1)[0]["id"] == order["id"]
        assert socket.last["epoch"] != socket.hello["epoch"]


def test_a_resume_keeps_its_place_while_the_bus_is_frozen(arena):
    viewer, room = arena.viewer_on(1), arena.platform.new_room()
    with viewer.watch(room) as socket:
        pass
    order = viewer.send(room, "rose").json()
    with arena.frozen("bus-redis"):
        assert close_code(viewer.watch(room, socket.last)) == 4503

    with viewer.watch(room, socket.last) as again:
        assert again.gifts(1)[0]["id"] == order["id"]


def test_with_both_stores_down_a_process_is_alive_but_not_ready(arena):
    with arena.killed("mysql"), arena.killed("wallet-redis"):
        eventually(lambda: readiness(arena).status_code == 503)

        assert arena.platform.http.get(f"{arena.stack.url}/healthz").status_code == 200
