"""What a socket learns besides gifts, and the streamer's ways to watch."""

import re
import time
from contextlib import ExitStack

import pytest
from websockets.exceptions import ConnectionClosed

from tests.client import Viewer, at_once, close_code, eventually, problem, unique


def test_viewers_are_told_of_a_pause_and_a_new_catalogue(platform, viewer, room):
    with viewer.watch(room) as socket:
        platform.put(f"rooms/{room}", {"paused": True, "title": "Back soon"})
        paused = eventually(lambda: (s := socket.next("room")["room"])["paused"] and s)
        platform.new_gift(5)
        restocked = socket.next("room")["room"]

    assert (socket.hello["room"]["paused"], paused["title"]) == (False, "Back soon")
    assert restocked["catalogue_version"] != paused["catalogue_version"]


def test_the_viewers_of_all_processes_are_the_heat_unless_the_platform_sets_it(platform, room):
    def audience():
        return [platform.get(f"rooms/{room}").json()[name] for name in ("viewers", "heat")]

    with ExitStack() as stack:
        first, *_ = [stack.enter_context(platform.new_viewer().watch(room)) for _ in range(12)]
        eventually(lambda: first.next("audience")["viewers"] == 12)
        assert audience() == [12, 12]
        platform.put(f"rooms/{room}", {"heat": 50_000})
        assert first.next("audience") == {"type": "audience", "viewers": 12, "heat": 50_000}
    eventually(lambda: audience() == [0, 50_000])


def test_a_users_sockets_get_each_kind_of_balance_change_and_nobody_elses_do(
    platform, viewer, room
):
    def becomes(balance):
        for socket in own:
            eventually(lambda s=socket: s.next("balance")["balances"] == {"diamond": balance})

    with ExitStack() as stack:
        own = [stack.enter_context(viewer.watch(id_)) for id_ in (room, platform.new_room())]
        stranger = stack.enter_context(platform.new_viewer().watch(room))
        order = viewer.send(room, "rose").json()
        becomes(990)
        platform.top_up(viewer.id, 500)
        becomes(1490)
        platform.refund(order["id"])
        becomes(1500)
        assert stranger.is_quiet("balance")


def test_the_streamers_feed_has_every_gift_and_resumes(platform):
    host, guest = platform.new_viewer(), platform.new_viewer()
    room = platform.new_room(streamer=host.id, cohosts=[guest.id])
    fans = [platform.new_viewer(coins=100, name="长" * 100) for _ in range(10)]
    with host.watch(f"{room}/feed") as feed, guest.watch(f"{room}/feed") as guests_feed:
        ids = at_once(150, lambda n: fans[n % 10].send(room, combo_id="c").json()["id"])
        assert sorted(event["id"] for event in feed.gifts(150)) == sorted(ids)
        fans[0].send(room, "rose", to=guest.id, anonymous=True)
        [event] = guests_feed.gifts(1)
        assert feed.gifts(1) == [event]
    assert (event["gift"], event["sender"]) == ("rose", None)

    missed = at_once(60, lambda n: fans[n % 10].send(room, combo_id="c").json()["id"])
    with host.watch(f"{room}/feed", feed.last) as again:
        assert sorted(event["id"] for event in again.gifts(60)) == sorted(missed)


def test_the_feed_is_closed_to_others_and_to_a_streamer_who_is_replaced(platform, viewer):
    room = platform.new_room(streamer=viewer.id)
    assert close_code(platform.new_viewer().watch(f"{room}/feed")) == 4403
    with viewer.watch(f"{room}/feed") as feed:
        platform.put(f"rooms/{room}", {"streamer": unique()})
        with pytest.raises(ConnectionClosed, match="4403"):
            feed.next("gifts")


def overlay_of(platform, answer):
    return Viewer(platform.http, answer.json()["url"].partition("#")[2], None)


def test_an_overlay_key_watches_its_room_and_does_nothing_else(platform, viewer):
    room = unique("a@b:c|d")
    platform.put(f"rooms/{room}", {"streamer": viewer.id})
    overlay = overlay_of(platform, viewer.post(f"rooms/{room}/overlay"))
    with overlay.watch(room) as socket:
        viewer.send(room)
        socket.gifts(1)
        socket.say(type="send", key="k", gift="heart", quantity=1)
        assert socket.next("error")["code"] == "forbidden"

    assert (socket.hello["viewer"], socket.hello["viewers"]) == (None, 0)
    assert overlay.get("gifts").is_success
    refused = [overlay.send(room), overlay.post(f"rooms/{room}/overlay")]
    refused += [overlay.get(path) for path in ("wallet", "orders", f"rooms/{room}")]
    refused += [platform.new_viewer().post(f"rooms/{room}/overlay")]
    assert {problem(answer) for answer in refused} == {(403, "forbidden")}
    assert close_code(overlay.watch(platform.new_room())) == 4403
    assert close_code(overlay.watch(f"{room}/feed")) == 4401


@pytest.mark.parametrize("method", ["POST", "DELETE"])
def test_an_overlay_address_that_is_replaced_or_revoked_stops_working(platform, room, method):
    overlay = overlay_of(platform, platform.post(f"rooms/{room}/overlay"))
    with overlay.watch(room) as socket:
        assert platform.call(method, f"rooms/{room}/overlay").is_success
        with pytest.raises(ConnectionClosed, match="4403"):
            socket.next("gifts")
    time.sleep(0.3)
    assert close_code(overlay.watch(room)) == 4401


@pytest.mark.parametrize("key", ["gro_", "gro_a.%", "gro_a._w", "gro_a.bG9iYnk"])
def test_a_made_up_overlay_key_is_refused(platform, key):
    assert problem(Viewer(platform.http, key, None).get("gifts")) == (401, "unauthenticated")


def test_staff_issue_and_revoke_an_overlay_address(platform, staff, room):
    def act(action):
        return staff.post("gifts/room/", action=action, _selected_action=room).text

    overlay = Viewer(platform.http, re.search(r"#(gro_[\w.-]+)", act("issue_overlay"))[1], None)
    assert overlay.get("gifts").is_success
    act("revoke_overlay")
    eventually(lambda: overlay.get("gifts").status_code == 401)
