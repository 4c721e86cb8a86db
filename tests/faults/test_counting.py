"""What is counted from the ledger, while parts fail."""

from datetime import UTC, datetime

import pytest

from tests.client import at_once, eventually, problem, unique
from tests.faults.arena import PRICE
from tests.receiver import Receiver

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("back_to_normal")]


def test_boards_battle_earnings_and_webhooks_agree_after_kills_and_wipes(arena):
    platform, host, battle = arena.platform, unique(), f"battles/{unique()}"
    room, viewers = platform.new_room(streamer=host), [arena.viewer_on(n % 2) for n in range(6)]
    platform.put(battle, {"rooms": [room, platform.new_room()], "seconds": 600})

    def send(number, key):
        return eventually(lambda: viewers[number % 6].send(room, "rose", key=key).json().get("id"))

    def burst():
        return at_once(24, lambda number: send(number, unique()))

    with Receiver(platform, types=["gift.confirmed"]) as receiver:
        orders = burst()
        with arena.killed("worker"):
            orders += burst()
            arena.redis.flushall()
            orders += burst()
        with arena.killed("bus-redis"):
            orders += burst()
        platform.post(f"{battle}/end").raise_for_status()
        eventually(lambda: {event["id"] for event in receiver.events()} == set(orders), 40)

    total = len(orders) * PRICE
    eventually(lambda: platform.get(battle).json()["winner"] == room, 20)
    assert platform.get(battle).json()["sides"][0]["score"] == total
    assert platform.get(f"streamers/{host}/earnings").json()["diamond"]["gross"] == total
    eventually(
        lambda: (
            [
                p["amount"]
                for p in platform.get(f"rooms/{room}/leaderboard").json().get("results", ())
            ]
            == [total // 6] * 6
        )
    )


def test_with_a_shard_down_no_payout_is_made_and_the_feed_goes_on(arena):
    platform, host = arena.platform, unique()
    platform.put("currencies/diamond", {"hold_days": 0})
    room, viewers = platform.new_room(streamer=host), [arena.viewer_on(n) for n in (0, 1)]
    since = {"since": datetime.now(UTC).isoformat(), "types": "gift.confirmed"}
    orders = [viewer.sends(room, "rose")[0] for viewer in viewers]

    def pay():
        return platform.post(f"streamers/{host}/payouts", {}, key="k")

    arena.proxies["shard0"].cut()
    page = platform.get("events", params=since).json()
    assert ([event["id"] for event in page["results"]], page["down"]) == (orders[1:], ["shard0"])
    assert problem(pay()) == (503, "outcome_unknown")
    assert problem(platform.get(f"streamers/{host}/earnings")) == (503, "unavailable")
    arena.proxies["shard0"].mend()
    assert [event["id"] for event in platform.get(page["next"]).json()["results"]] == orders[:1]

    control = arena.proxies["control"]
    control.loses_reply = lambda request: b"COMMIT" in request
    assert problem(pay()) == (503, "outcome_unknown")
    control.mend()
    again = eventually(lambda: (answer := pay()).is_success and answer)
    assert (again.json()["amount"], again.headers["Idempotent-Replayed"]) == (PRICE, "true")
