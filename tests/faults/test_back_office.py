"""The admin while parts are down, and the switches that touch the whole system."""

import re
import time
from contextlib import ExitStack, contextmanager

import pytest

from tests.client import at_once, eventually, query, unique
from tests.faults.arena import PRICE, ROOMS
from tests.staff import Staff, words

ROOM = ROOMS[0]

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("back_to_normal")]


@pytest.fixture(scope="module")
def admin(arena):
    return Staff(arena.stack, "admin")


def sends_everywhere(viewer, room):
    """On new connections, so that both web processes get some."""

    def send(_):
        body, close = {"gift": "rose", "quantity": 1}, {"Connection": "close"}
        answer = viewer.call(
            "POST", f"rooms/{room}/gifts", body, key=unique(), headers=close
        ).json()
        return answer.get("code") or answer["status"]

    return set(at_once(10, send))


def gauge(arena, name):
    return arena.platform.metric(f"giftroom_{name}")


@contextmanager
def controller_set_to(arena, **limits):
    names = ", ".join(limits)
    [before] = query(arena.control_url, f"SELECT {names} FROM ops_controllersettings")
    update = f"UPDATE ops_controllersettings SET {' = %s, '.join(limits)} = %s"
    query(arena.control_url, update, *limits.values())
    try:
        yield
    finally:
        query(arena.control_url, update, *before)


def test_switches_reach_every_process_with_both_redis_and_the_worker_down(arena, admin):
    viewer, room, core = (
        arena.viewer_on(1),
        arena.platform.new_room(),
        arena.platform.new_room(core=True),
    )
    with viewer.watch(room) as socket, ExitStack() as down:
        for part in ("worker", "bus-redis", "wallet-redis"):
            down.enter_context(arena.killed(part))
        eventually(lambda: sends_everywhere(viewer, core) == {"confirmed"})

        page = admin.set_switch(room, "pause")
        time.sleep(1)
        assert sends_everywhere(viewer, room) == {"room_paused"}
        assert socket.next("room")["room"]["paused_by"] == "staff"
        admin.lift(page)

        page = admin.set_level("heavy")
        time.sleep(1)
        assert "bus Redis is out of reach" in words(page)
        assert (sends_everywhere(viewer, room), sends_everywhere(viewer, core)) == (
            {"room_paused"},
            {"confirmed"},
        )
        eventually(lambda: socket.next("room")["room"]["paused_by"] == "load")
        admin.lift(page)
        time.sleep(1)
        assert sends_everywhere(viewer, room) == {"confirmed"}


def test_light_goes_direct_and_ends_on_time_without_a_worker_or_the_control_database(arena, admin):
    viewer, soon = arena.viewer_on(0), "UTC_TIMESTAMP(6) + INTERVAL 5 SECOND"
    with viewer.watch(ROOM) as socket:
        admin.set_level("light", minutes=1)
        assert socket.next("room")["room"]["level"] == "light"
        eventually(lambda: viewer.send(ROOM, "rose").json().get("status") == "confirmed")
        arena.platform.change(f"UPDATE gifts_switch SET expires_at = {soon} WHERE level = 'light'")
        shortened = (
            "SELECT direct_until_ms < 1000 * UNIX_TIMESTAMP() + 10000 FROM wallet_shardstate"
        )
        eventually(lambda: arena.on_shards(shortened) == [(1,), (1,)])

        with arena.killed("worker"):
            arena.proxies["control"].cut()
            assert socket.next("room", seconds=10)["room"]["level"] == "normal"
            eventually(
                lambda: arena.on_shards("SELECT mode FROM wallet_shardstate") == [("cached",)] * 2
            )
            arena.proxies["control"].mend()


def test_the_controller_degrades_on_real_traffic_and_a_person_overrules_it(arena, admin):
    viewer, room = arena.viewer_on(1), arena.platform.new_room()

    def send():
        time.sleep(0.1)
        return viewer.send(room, "rose", key=unique()).json().get("code")

    with controller_set_to(arena, sends_per_s=2, enter_after_s=1, leave_after_s=1):
        eventually(lambda: send() == "room_paused", 30)
        assert re.search(
            r"Heavy sends_per_s \d+ > 2 \(\(controller\)", words(admin.get("overview/"))
        )
        page = admin.set_level("normal")
        assert "Overruled: Heavy" in words(page)
        eventually(lambda: send() != "room_paused")
        admin.lift(page)
        eventually(lambda: send() == "room_paused")
    with controller_set_to(arena, leave_after_s=1):
        eventually(lambda: gauge(arena, 'level{level="normal"}'), 30)


@pytest.mark.parametrize("fault", ["cut", "frozen"])
def test_pages_open_with_a_shard_down_and_name_it(arena, admin, fault):
    there, elsewhere = arena.viewer_on(0), arena.viewer_on(1)
    there.balance()
    today = time.strftime("%F", time.gmtime())
    arena.proxies["shard0"].cut() if fault == "cut" else arena.proxies["shard0"].freeze()

    paths = [
        "overview/", "dead-letters/", "daily-report/", f"wallets/?q={there.id}",
        f"wallets/wallet/?user={there.id}", f"wallets/refund/?user={there.id}&order={'0' * 30}",
        *(f"exports/?what={what}&first={today}&last={today}" for what in ("daily", "ledger")),
    ]  # fmt: skip
    for page in at_once(len(paths), lambda n: admin.get(paths[n])):
        assert page.status_code == 200
        assert re.search("Out of reach: shard0|needs shard0", words(page)), page.url
    assert "Balance diamond 300" in words(admin.get("wallets/wallet/", user=elsewhere.id))
    assert [gauge(arena, f'shard_up{{shard="shard{n}"}}') for n in (0, 1)] == [0, 1]


def test_without_a_worker_orders_show_as_pending_and_a_refund_waits(arena, admin):
    viewer = arena.viewer_on(0)
    first = viewer.send(ROOM, "rose").json()["id"]
    eventually(lambda: viewer.status_of(first) == "confirmed")
    with arena.killed("worker"):
        second = viewer.send(ROOM, "rose", 2).json()["id"]
        wallet = words(admin.get("wallets/wallet/", user=viewer.id))
        asked = admin.submit(admin.get("wallets/refund/", user=viewer.id, order=first), reason="r")

        assert "diamond 291 In the ledger: 297 · Pending: \N{MINUS SIGN}6" in wallet
        assert "Gift Pending" in words(admin.get("wallets/", q=second))
        assert "In progress" in words(asked)
        eventually(lambda: gauge(arena, 'backlog_age_seconds{shard="shard0"}') > 1)
    admin.waits_for(asked, "Done")
    assert viewer.balance() == 98 * PRICE


def test_operations_inspect_retry_and_void_dead_letters(arena, admin):
    viewer = arena.viewer_on(0)
    arena.on_shards(
        "CREATE TRIGGER poison BEFORE INSERT ON wallet_entry FOR EACH ROW "
        "IF NEW.kind = 'gift' AND NOT NEW.voided THEN SIGNAL SQLSTATE '45000'; END IF"
    )
    try:
        orders = [viewer.send(ROOM, "rose", quantity).json()["id"] for quantity in (1, 2)]
        eventually(lambda: gauge(arena, 'dead_letters{shard="shard0"}') == 2)
        first, second = re.findall(
            r'href="/admin/(dead-letters/shard0/\d+/)"', admin.get("dead-letters/").text
        )
        assert orders[0] in words(admin.get(first))
        assert "failed again" in words(admin.post(first, retry=""))
        assert "required" in words(admin.post(second))
        assert "is voided" in words(admin.post(second, reason="poison"))
        assert "already" in words(admin.post(second, reason="poison"))
    finally:
        arena.on_shards("DROP TRIGGER poison")
    admin.post(first, retry="")

    assert list(map(viewer.status_of, orders)) == ["confirmed", "voided"]
    eventually(lambda: viewer.get("wallet").json().get("balances") == {"diamond": 99 * PRICE})
    assert "admin Voided a dead letter poison" in words(
        admin.get("wallets/wallet/", user=viewer.id)
    )
