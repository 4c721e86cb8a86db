import asyncio

import pytest
from msgspec.json import decode

from gifts import room_log
from gifts.models import Room
from gifts.room_log import Cursor, GiftEvent, Offer
from playback.frames import GiftsFrame
from playback.resuming import STRETCH, missed_packets
from playback.seats import ViewerSeat
from tests.client import unique
from wallet.transfers import now_ms


@pytest.fixture
def played(on_bus):
    """A room with a gift in each of three stretches' entries, and the cursor after each."""
    room = Room(id=unique())
    [page] = on_bus(room_log.read([(room.id, Cursor())]))
    cursors = [page.end]
    for _ in range(3 * STRETCH):
        event = GiftEvent(unique(), "combo", "low", "heart", 1, "diamond", 1, None, "host", None)
        room_log.append_from_ledger([Offer(room.id, event, "", now_ms())])
        cursors += [page.end for page in on_bus(room_log.read([(room.id, cursors[-1])]))]
    return room, cursors


def frames_in(packets):
    return [decode(packet[packet.index(b'{"type"') :], type=GiftsFrame) for packet in packets]


@pytest.mark.parametrize(("seen", "now"), [(0, 150), (1, 149), (49, 51), (50, 100), (99, 100)])
def test_every_missed_gift_comes_once_and_the_last_by_name(on_bus, played, seen, now):
    room, cursors = played
    frames = frames_in(on_bus(missed_packets(room, ViewerSeat(), cursors[seen], cursors[now])))

    assert sum(item.quantity for f in frames for item in f.events + f.summary) == now - seen
    assert sum(len(frame.events) for frame in frames) >= min(now - seen, 20)
    assert frames[-1].offset == cursors[now].offset


def test_a_crowd_shares_its_reads_of_the_log(on_bus, played, monkeypatch):
    room, cursors = played
    reads, read = [], room_log.read
    monkeypatch.setattr(room_log, "read", lambda *asked: reads.append(asked) or read(*asked))

    async def crowd():
        returning = (missed_packets(room, ViewerSeat(), cursors[n], cursors[140]) for n in (3, 7))
        return await asyncio.gather(*returning)

    first, again = on_bus(crowd()), on_bus(crowd())
    assert first == again
    assert len(reads) == 4  # each one's start, and the two stretches that they have in common


def test_a_cursor_from_the_future_or_another_epoch_does_not_recover(on_bus, played):
    room, cursors = played
    for last_seen in (
        cursors[9],
        cursors[2]._replace(epoch="other"),
        Cursor(cursors[0].epoch, "1-5"),
    ):
        assert on_bus(missed_packets(room, ViewerSeat(), last_seen, cursors[5])) is None
