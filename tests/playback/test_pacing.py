from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.json import decode

from gifts.room_log import Cursor, GiftEvent, Page, Sender
from playback.frames import GiftsFrame, size_of
from playback.pacing import Pacer


def storm(chance, per_s, kinds, name, viewers=1):
    """Frames as the hub would pace them: each with its time, its size and what went into it."""
    pacer, waiting, tick_at_s = Pacer(), [], 0
    for step in range(150):
        now_s = 1000 + step * 0.02
        for _ in range(chance.randrange(per_s // 25 + 1)):
            tier = "top" if chance.random() < 3 / per_s else "low"
            sender = Sender(f"{chance.getrandbits(128):032x}", name)
            gift = f"gift-{chance.randrange(kinds)}"
            waiting.append(GiftEvent(sender.id, "combo", tier, gift, 1, "c", 2, sender, "h", None))
        is_due = now_s >= max(tick_at_s, pacer.next_frame_at_s)
        if waiting and (is_due or any(event.tier == "top" for event in waiting)):
            page = Page(waiting, Cursor("0123456789ab", "1798912800230-4200"), True, False)
            packet = pacer.packet_for(page, viewers, now_s)
            frame = decode(packet[packet.index(b'{"type"') :], type=GiftsFrame)
            yield now_s, len(packet) - size_of(e for e in frame.events if e.tier == "top"), frame
            assert sum(item.quantity for item in frame.events + frame.summary) == 2 * len(waiting)
            waiting, tick_at_s = [], now_s + 0.1


@settings(max_examples=40)
@given(
    st.integers(),
    st.sampled_from([50, 300, 5000]),
    st.sampled_from([1, 8, 60, 2000]),
    st.sampled_from(["a", "🎉" * 100]),
)
def test_no_second_holds_more_than_20_kb_whatever_arrives(seed, per_s, kinds, name):
    frames = list(storm(Random(seed), per_s, kinds, name))

    for start_s, _, _ in frames:
        assert sum(size for at_s, size, _ in frames if 0 <= at_s - start_s <= 1) <= 19_300
    assert sum(len(frame.events) for _, _, frame in frames) >= 10


def test_a_dozen_kinds_of_gift_keep_their_own_summary_lines():
    frames = storm(Random(1), 5000, 12, "Viewer")
    assert "*" not in {line.gift for _, _, frame in frames for line in frame.summary}


def test_a_huge_crowd_gets_small_frames_that_still_name_some_senders():
    frames = list(storm(Random(1), 5000, 3, "Viewer", viewers=15_000))

    assert max(size for _, size, _ in frames) < 1500
    assert sum(len(frame.events) for _, _, frame in frames) > 2 * len(frames)
