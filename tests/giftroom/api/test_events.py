import time
from datetime import UTC, datetime

import pytest

from tests.client import at_once, eventually, problem, unique
from tests.receiver import Receiver
from tests.staff import words


def now():
    return datetime.now(UTC).isoformat()


def poll_all(platform, **query):
    """Returns the events, and where to go on."""
    page, events = platform.get("events", params=query).raise_for_status().json(), []
    while events.extend(page["results"]) or page["has_more"]:
        page = platform.get(page["next"]).raise_for_status().json()
    return events, page["cursor"]


def test_a_webhook_and_the_feed_tell_the_same_story(platform, room):
    since, payment, viewer = now(), unique(), platform.new_viewer()
    with Receiver(platform) as receiver:
        topup = platform.top_up(viewer.id, 100, payment_id=payment).json()["id"]
        [order] = viewer.sends(room, "rose", anonymous=True)
        platform.post("debits", {"user": viewer.id, "amount": 1, "reason": "r"}, key=unique())
        platform.refund(order)
        platform.post("chargebacks", {"payment_id": payment, "reason": "fraud"})
        receiver.waits_for(f"{topup}r")

    told = [event for event in receiver.events() if event["data"].get("user") == viewer.id]
    assert [(event["type"], event["id"]) for event in told] == [
        ("topup.credited", topup),
        ("gift.confirmed", order),
        ("gift.refunded", f"{order}r"),
        ("topup.charged_back", f"{topup}r"),
    ]
    assert told[1]["data"] == told[2]["data"]
    assert (
        told[1]["data"].items()
        >= {"room": room, "gift": "rose", "amount": 10, "anonymous": True}.items()
    )
    assert [
        e for e in poll_all(platform, since=since)[0] if e["data"].get("user") == viewer.id
    ] == told


@pytest.mark.parametrize("limit", [1, 7])
def test_the_feed_gives_each_event_once_in_pages_of_any_size(platform, limit):
    since = now()
    ids = at_once(20, lambda _: platform.top_up(unique(), 1).json()["id"])
    events, cursor = poll_all(platform, since=since, limit=limit, types="topup.credited")
    later = platform.top_up(unique(), 1).json()["id"]

    assert sorted(event["id"] for event in events) == sorted(ids)
    assert (
        len(platform.get("events", params={"since": since, "limit": limit}).json()["results"])
        <= limit
    )
    assert [e["id"] for e in poll_all(platform, cursor=cursor, types="topup.credited")[0]] == [
        later
    ]


def test_a_batch_is_retried_under_its_id_and_nothing_overtakes_it(platform, viewer, room):
    with Receiver(platform, types=["gift.confirmed"]) as receiver:
        receiver.status = 307
        [first] = viewer.sends(room, "heart")
        eventually(lambda: receiver.log() and receiver.log()[-1]["outcome"] == "307")
        [second] = viewer.sends(room, "heart")
        receiver.status = 200
        receiver.waits_for(second)

        attempts = [request[:2] for request in receiver.requests if first.encode() in request[1]]
        assert len(attempts) > 1
        assert len({(headers["webhook-id"], body) for headers, body in attempts}) == 1
        assert [e["id"] for e in receiver.events() if e["data"]["room"] == room] == [first, second]


def test_a_receiver_that_hangs_delays_nothing_else(platform, viewer, room):
    with Receiver(platform) as hanging, Receiver(platform, batch_size=2) as healthy:
        hanging.answering.clear()
        viewer.sends(room, "heart")
        eventually(lambda: hanging.requests)
        orders = viewer.sends(room, *["heart"] * 9)

        healthy.waits_for(orders[-1])
        assert not any(orders[-1].encode() in body for _, body, _ in hanging.requests)
        assert max(delivery["events"] for delivery in healthy.log()) == 2


def test_batches_shrink_until_the_receiver_takes_them(platform, viewer, room):
    with Receiver(platform, active=False, types=["gift.confirmed"]) as receiver:
        orders = viewer.sends(room, *["heart"] * 12)
        receiver.most_bytes = 1500
        platform.put(receiver.path, {"url": receiver.url, "types": ["gift.confirmed"]})
        receiver.waits_for(orders[-1], 20)

        assert [e["id"] for e in receiver.events() if e["data"]["room"] == room] == orders


def test_one_delivery_or_all_since_a_time_can_be_replayed(platform, viewer, room):
    since = now()
    [before] = viewer.sends(room, "heart")
    with Receiver(platform, types=["gift.confirmed"]) as receiver:
        [order] = viewer.sends(room, "heart")
        receiver.waits_for(order)
        assert before not in [event["id"] for event in receiver.events()]
        sent = next(h["webhook-id"] for h, body, _ in receiver.requests if order.encode() in body)
        eventually(lambda: {delivery["status"] for delivery in receiver.log()} == {"delivered"})

        platform.post(f"{receiver.path}/replay", {"delivery": sent}).raise_for_status()
        eventually(lambda: [h["webhook-id"] for h, _, _ in receiver.requests].count(sent) == 2)
        platform.post(f"{receiver.path}/replay", {"since": since}).raise_for_status()
        receiver.waits_for(before)


def test_gone_switches_a_webhook_off_and_its_events_wait(platform, operations, viewer, room):
    with Receiver(platform) as receiver:
        receiver.status = 410
        [refused] = viewer.sends(room, "heart")
        eventually(lambda: not platform.get(receiver.path).json()["active"])
        time.sleep(1.2)
        [later] = viewer.sends(room, "heart")
        assert "410" in words(operations.get("gifts/webhook/"))
        assert (
            receiver.secret
            not in operations.get(
                f"gifts/{receiver.path}/change/".replace("webhooks", "webhook")
            ).text
        )

        stuck = [each["id"] for each in receiver.log() if each["status"] == "pending"]
        operations.post("gifts/delivery/", action="skip", _selected_action=stuck)
        receiver.status = 200
        assert (
            platform.put(receiver.path, {"url": receiver.url}).json()["secret"] == receiver.secret
        )
        receiver.waits_for(later)
        assert refused not in [event["id"] for event in receiver.events()]


@pytest.mark.parametrize(
    "url", ["http://127.0.0.2/", "https://[::1]/", "https://2130706434/", "https://:80/"]
)
def test_an_address_that_the_operator_has_not_allowed_is_refused(platform, staff, url):
    assert problem(platform.put(f"webhooks/{unique()}", {"url": url})) == (400, "invalid_request")
    assert "public https" in words(staff.post("gifts/webhook/add/", id=unique(), url=url))
