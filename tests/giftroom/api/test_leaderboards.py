import json

import pytest

from tests.client import eventually, problem, unique
from tests.staff import words


def board(caller, room, **query):
    return caller.get(f"rooms/{room}/leaderboard", params=query).raise_for_status().json()


def amounts(caller, room, **query):
    return [(place["name"], place["amount"]) for place in board(caller, room, **query)["results"]]


@pytest.fixture
def fans(platform):
    return [platform.new_viewer(coins=10_000, name=name) for name in ("Ann", "<i>Bo</i>", "小明")]


def test_senders_are_ranked_and_refunds_subtract(platform, operations, fans, room):
    ann, bo, ming = fans
    star, _ = ann.sends(room, "star", "rose")
    bo.sends(room, "lollipop")
    [heart] = ming.sends(room, "heart")
    eventually(lambda: amounts(bo, room) == [("Ann", 110), ("<i>Bo</i>", 30), ("小明", 1)])
    assert board(ming, room, limit=1) == {
        "results": [{"user": ann.id, "name": "Ann", "amount": 110}],
        "next": None,
        "me": {"rank": 3, "amount": 1},
    }

    for order in (star, heart):
        platform.refund(order)
    eventually(lambda: amounts(platform, room) == [("<i>Bo</i>", 30), ("Ann", 10)])
    assert board(platform, room, user=ann.id)["me"] == {"rank": 2, "amount": 10}
    assert board(ming, room)["me"] is None
    assert "All time diamond 1 <i>Bo</i>" in words(operations.get("leaderboards/", room=room))


def test_currencies_are_ranked_apart_and_so_are_rooms(platform, viewer):
    currency = unique("coin")
    gift, rooms = platform.new_gift(7, currency=currency), [platform.new_room() for _ in "ab"]
    platform.top_up(viewer.id, 100, currency=currency)
    viewer.sends(rooms[0], gift)
    viewer.sends(rooms[1], gift, gift, anonymous=True)

    top = [{"room": rooms[1], "amount": 14}, {"room": rooms[0], "amount": 7}]
    eventually(
        lambda: viewer.get("top-rooms", params={"currency": currency}).json()["results"] == top
    )
    assert amounts(viewer, rooms[0], currency=currency, period="week") == [(viewer.id, 7)]
    assert amounts(viewer, rooms[0]) == []


def test_the_top_three_are_pushed_and_greet_a_newcomer(platform, fans, room):
    with fans[0].watch(room) as socket:
        [order] = fans[2].sends(room, "rose")
        frames = [socket.next("leaderboard") for _ in range(4)]
        with fans[1].watch(room) as newcomer:
            assert newcomer.next("leaderboard")["top"] == frames[0]["top"]
        platform.refund(order)

        assert {frame["period"] for frame in frames} == {"hour", "day", "week", "all"}
        assert frames[0]["top"] == [{"user": fans[2].id, "name": "小明", "amount": 10}]
        assert socket.next("leaderboard")["top"] == []


def test_no_route_tells_viewers_or_the_streamer_who_sent_an_anonymous_gift(platform, viewer):
    host, shy = platform.new_viewer(), platform.new_viewer(coins=5000, name="Shy Sam")
    room, battle = platform.new_room(streamer=host.id), unique()
    platform.put(f"battles/{battle}", {"rooms": [room, platform.new_room()], "seconds": 60})
    with viewer.watch(room) as socket, host.watch(f"{room}/feed") as feed:
        orders = shy.sends(room, "rocket", "star", anonymous=True)
        platform.refund(orders[1])
        viewer.sends(room, "heart")
        heard = []
        for each in (socket, feed):
            while not heard or heard[-1].get("period") != "all":
                heard.append(each.next())
            heard.append({})
    eventually(lambda: viewer.get(f"battles/{battle}").json()["sides"][0]["score"] == 1001)
    paths = [
        f"rooms/{room}/leaderboard?period={period}&user={shy.id}"
        for period in ("hour", "day", "week", "all")
    ]
    paths += [
        f"streamers/{host.id}/{part}" for part in ("earnings", "payable", "statement", "payouts")
    ]
    paths += [
        "top-rooms",
        "events",
        "orders",
        f"rooms/{room}/battle",
        *(f"orders/{o}" for o in orders),
    ]
    told = json.dumps(heard) + "".join(
        each.get(path).text for each in (host, viewer) for path in paths
    )

    assert not [secret for secret in (shy.id, "Shy Sam", *orders) if secret in told]
    assert board(host, room, user=shy.id) == {
        "results": [{"user": viewer.id, "name": viewer.id, "amount": 1}],
        "next": None,
        "me": None,
    }


def test_a_battle_is_scored_live_in_both_rooms_and_its_result_is_stored(platform, operations, fans):
    left, right, battle = (
        platform.new_room(title="Left"),
        platform.new_room(),
        f"battles/{unique()}",
    )
    fans[0].sends(left, "star")
    asked = {"rooms": [left, right], "seconds": 600}
    with fans[0].watch(left) as here, fans[1].watch(right) as there:
        assert [platform.put(battle, asked).status_code for _ in "ab"] == [201, 200]
        fans[0].sends(left, "rose")
        [order] = fans[1].sends(right, "lollipop")
        for socket in (here, there):
            live = eventually(
                lambda s=socket: (b := s.next("battle")["battle"])["sides"][1]["score"] and b
            )
            assert (live["status"], live["titles"]) == ("running", ["Left", ""])
            assert 590_000 < live["ends_in_ms"] < 600_000

        assert platform.post(f"{battle}/end").json()["status"] == "counting"
        fans[0].sends(left, "star")
        platform.refund(order)
        eventually(lambda: there.next("battle")["battle"]["winner"] == right)

    result = fans[0].get(f"rooms/{left}/battle").json()
    assert result["sides"] == [{"room": left, "score": 10}, {"room": right, "score": 30}]
    events = platform.get(
        "events", params={"since": result["starts_at"], "types": "battle.finished"}
    )
    assert result in [event["data"] for event in events.json()["results"]]
    assert f"{left} 10 : 30 {right} Finished {right}" in words(operations.get("gifts/battle/"))


def test_a_battle_that_cannot_be_is_refused(platform, operations, viewer, room):
    other, battle = platform.new_room(), f"battles/{unique()}"
    form = operations.get("gifts/battle/start/")
    fields = {"left_room": room, "right_room": other, "seconds": 5, "currency": "diamond"}
    assert all(operations.submit(form, **fields).history for _ in "ab")

    def start(*rooms, caller=platform):
        return problem(caller.put(battle, {"rooms": rooms, "seconds": 5}))

    assert start(platform.new_room(), other) == (409, "battle_running")
    assert start(room, room) == (400, "invalid_request")
    assert start("nowhere", room) == (404, "not_found")
    assert start(room, other, caller=viewer) == (403, "forbidden")
