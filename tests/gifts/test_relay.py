"""Orders are booked here with no web process, as if it had died before it could announce them."""

import pytest

from gifts import room_log
from gifts.announcing import GiftDetails, offer_of
from gifts.bus import blocking_bus
from gifts.relay import Relay
from gifts.room_log import Sender
from tests.client import unique
from wallet.books import ledger
from wallet.books.shards import locked
from wallet.transfers import Kind, new_transfer


@pytest.fixture
def room(user):
    blocking_bus().flushall()
    book(transfer(Kind.GRANT, user, {}, amount=5000))
    return unique("room")


def transfer(kind, user, details, amount=1000, room=""):
    names = {"user": user, "currency": "diamond", "account": "a", "room": room}
    return new_transfer(kind, amount=amount, key=unique(), content="", details=details, **names)


def details_of(tier="top", **fields):
    return GiftDetails("rocket", 1, 1000, "fullscreen", tier, "host", 5000, **fields)


def book(order, minutes_ago=0):
    order.at_ms -= minutes_ago * 60_000
    with locked("shard0") as state:
        ledger.apply(state, [order])
    return order


def logged(room):
    entries = blocking_bus().xrange(f"giftroom:log:{room}")
    return [event for _, entry in entries for _, event in room_log._decode_entry(entry[b"e"])]


def test_a_top_tier_gift_is_announced_from_the_ledger_by_name(user, room):
    order = book(transfer(Kind.GIFT, user, details_of(sender_name="Ann"), room=room), 30)
    book(transfer(Kind.GIFT, user, details_of("mid"), room=room))
    book(transfer(Kind.GIFT, user, details_of(anonymous=True), room=room))
    Relay("shard0").step()

    named, anonymous = logged(room)
    assert (named.id, named.sender.name, anonymous.sender) == (order.id, "Ann", None)


def test_a_gift_that_the_room_has_had_is_not_repeated(user, room):
    order = book(transfer(Kind.GIFT, user, details_of(), room=room), 30)
    room_log.append_from_ledger([offer_of(order, details_of(), Sender(user, "first"))])
    book(transfer(Kind.GIFT, user, details_of(), room=room), 61)
    Relay("shard0").step()

    assert [event.sender.name for event in logged(room)] == ["first"]


def test_a_bus_that_comes_back_empty_replays_nothing_and_misses_nothing(user, room):
    relay = Relay("shard0")
    book(transfer(Kind.GIFT, user, details_of(), room=room))
    relay.step()
    blocking_bus().flushall()
    later = book(transfer(Kind.GIFT, user, details_of(), room=room))
    relay.step()

    assert [event.id for event in logged(room)] == [later.id]


def test_a_voided_or_damaged_order_does_not_play(user, room):
    uncovered = transfer(Kind.GIFT, user, details_of(), amount=9999, room=room)
    uncovered.journaled = True
    book(uncovered)
    book(transfer(Kind.GIFT, user, ["damaged"], room=room))

    assert (Relay("shard0").step(), logged(room)) == (3, [])
