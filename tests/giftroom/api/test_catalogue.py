import time

from tests.client import problem, unique


def test_a_gift_is_created_replaced_and_listed_under_an_etag(platform, viewer):
    gift = unique("gift")
    effect = {
        "url": "https://cdn.example/e",
        "format": "svga",
        "sha256": "a" * 64,
        "duration_ms": 9,
    }
    body = {"name": "火箭 🚀", "price": 1000, "lane": "fullscreen"}
    assert platform.put(f"gifts/{gift}", {**body, "effect": effect}).status_code == 201
    assert platform.put(f"gifts/{gift}", {**body, "price": 2000}).status_code == 200

    listing = viewer.get("gifts")
    [listed] = [item for item in listing.json()["results"] if item["id"] == gift]
    assert (listed["name"], listed["price"], listed["tier"]) == ("火箭 🚀", 2000, "top")
    assert (listed["icon_url"], listed["effect"]) == (None, effect)
    known = {"If-None-Match": listing.headers["ETag"]}
    assert viewer.get("gifts", headers=known).status_code == 304

    platform.put(f"gifts/{gift}", {**body, "active": False})
    assert gift not in viewer.get("gifts", headers=known).raise_for_status().text


def test_a_room_keeps_what_is_omitted(platform):
    room = unique("room")
    assert platform.put(f"rooms/{room}", {"title": "t"}).json()["field"] == "streamer"
    first = platform.put(f"rooms/{room}", {"streamer": "s", "title": "夜", "core": True})
    second = platform.put(f"rooms/{room}", {"streamer": "s", "heat": 7})

    assert (first.status_code, second.status_code) == (201, 200)
    assert second.json() == {**first.json(), "heat": 7}


def test_the_platform_cannot_lift_a_pause_by_staff(platform, operations, viewer, room):
    viewer.send(room).raise_for_status()
    operations.set_switch(room, "pause")
    time.sleep(1)

    assert platform.put(f"rooms/{room}", {"paused": False}).json()["paused_by_staff"]
    assert problem(viewer.send(room)) == (409, "room_paused")


def test_the_schema_describes_every_call(live, platform):
    assert live.run("spectacular", "--validate", "--fail-on-warn").returncode == 0
    schema = platform.http.get(f"{live.url}/api/schema?format=json").json()
    send = schema["paths"]["/api/v1/rooms/{room}/gifts"]["post"]

    assert len(schema["paths"]) == 34
    assert {parameter["name"] for parameter in send["parameters"]} == {"room", "Idempotency-Key"}
    assert send["security"] == [{"viewer": []}]
    assert schema["components"]["schemas"]["SendRequest"]["required"] == ["gift", "quantity"]
