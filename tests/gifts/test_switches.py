from datetime import timedelta

import pytest
from django.db import Error
from redis import ConnectionError as RedisDown

from gifts import audience, heat
from gifts.bus import blocking_bus
from gifts.models import Policy, Room, SparedRooms, StaffAction, Switch
from gifts.switchboard import Switchboard, read_switches
from gifts.switches import lift_switch, set_switch
from tests.client import unique
from wallet.transfers import now_ms


def switch(kind, lasting=None, **fields):
    made = Switch(kind=kind, actor="someone", reason="why", **fields)
    set_switch(made, lasting=lasting)
    return made


def board(later_s=0):
    return Switchboard(read_switches(), now_ms() + 1000 * later_s)


def test_a_persons_level_wins_until_it_expires(shards):
    switch("level", timedelta(seconds=60), level="light")
    switch("auto_level", level="heavy")

    assert [board(later_s).level for later_s in (59, 61)] == ["light", "heavy"]
    assert board().direct_until_ms == board().valid_until_ms
    assert board(61).direct_until_ms == 0


def test_a_new_switch_replaces_the_old_and_a_stale_page_cannot_lift_it(shards):
    room = Room(id=unique())
    old = switch("limit", room=room.id, sends_per_second=5)
    switch("limit", timedelta(seconds=60), room=room.id, sends_per_second=9)

    assert not lift_switch(old.pk, actor="late", reason="why")
    assert [board(later_s).sends_per_second(room, Policy()) for later_s in (0, 61)] == [9, 10_000]


@pytest.fixture
def rooms(shards):
    """Fifteen rooms, of which the nth has n viewers."""
    Room.objects.update(heat=None)
    SparedRooms.objects.update(until_ms={})
    made = [Room.objects.create(id=unique(), streamer="s") for _ in range(15)]
    blocking_bus().delete(audience.TOTALS)
    blocking_bus().zadd(audience.TOTALS, {room.id: n for n, room in enumerate(made)})
    switch("level", level="heavy")
    yield made
    blocking_bus().delete(audience.TOTALS)


def paused(rooms, *, with_grace=False):
    heat.spare_hottest(with_grace=with_grace)
    return [n for n, room in enumerate(rooms) if board().pause_of(room, Policy.objects.get())]


def test_heavy_spares_core_rooms_and_the_ten_hottest(rooms):
    rooms[0].core = True
    switch("core", room=rooms[1].id)
    rooms[2].heat, rooms[14].heat = 100, 1  # the platform's figure outranks the count
    for room in rooms:
        room.save()

    assert paused(rooms) == [3, 4, 14]


def test_heavy_spares_any_number_of_hot_rooms(rooms):
    blocking_bus().zadd(audience.TOTALS, {room.id: 9998 + n for n, room in enumerate(rooms)})

    assert paused(rooms) == [0, 1]


def test_a_room_that_cools_down_has_a_minute_of_grace(rooms, monkeypatch):
    paused(rooms)
    blocking_bus().zadd(audience.TOTALS, {rooms[0].id: 100})
    assert paused(rooms, with_grace=True) == [1, 2, 3, 4]

    monkeypatch.setattr(heat, "now_ms", lambda: now_ms() + heat.GRACE_MS + 1)
    assert paused(rooms, with_grace=True) == [1, 2, 3, 4, 5]


def test_without_the_bus_the_last_known_rooms_stay_spared(rooms, monkeypatch):
    def down(**options):
        raise RedisDown

    before = paused(rooms)
    monkeypatch.setattr(audience, "most_watched", down)

    assert paused(rooms) == before == [0, 1, 2, 3, 4]


def test_the_audit_trail_cannot_be_edited_even_in_sql(shards):
    switch("pause", room=unique())
    line = StaffAction.objects.filter(pk=StaffAction.objects.latest("pk").pk)

    for tamper in (lambda: line.update(actor="another"), line.delete):
        with pytest.raises(Error, match="append-only"):
            tamper()
    assert line.values_list("actor", "action", "reason").get() == ("someone", "set_switch", "why")
