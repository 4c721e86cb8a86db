from collections import Counter

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from gifts.room_log import Cursor, GiftEvent, Sender
from playback.frames import RESERVE_BYTES, build_frame

TIERS = {1: "low", 100: "mid", 1000: "top"}

taps = st.lists(
    st.tuples(
        st.sampled_from(list(TIERS)),
        st.integers(1, 9),
        st.sampled_from(["a", "b", None]),
        st.sampled_from(["c", None]),
    ),
    max_size=60,
)


def events_of(taps):
    return [
        GiftEvent(f"e{n}", "combo", TIERS[price], f"g{price}", price, "diamond", quantity,
                  who and Sender(who, who), "host", combo, n)
        for n, (price, quantity, who, combo) in enumerate(taps)
    ]  # fmt: skip


def quantities(items):
    totals = Counter()
    for item in items:
        totals[item.gift] += item.quantity
    return totals


@given(taps, st.integers(500, 7000))
def test_a_frame_accounts_for_everything_and_shows_each_top_gift(taps, budget):
    events = events_of(taps)
    frame = build_frame(events, Cursor(), budget)

    assert quantities(frame.events + frame.summary) == quantities(events)
    assert [e for e in frame.events if e.tier == "top"] == [e for e in events if e.tier == "top"]
    assert sum(len(msgspec.json.encode(e)) for e in frame.events if e.tier != "top") <= budget


def test_a_merged_combo_carries_its_latest_id_and_count():
    events = events_of([(1, 2, "a", "c"), (1, 1, "b", "c"), (1, 3, "a", "c")])
    frame = build_frame(events, Cursor(), 9999)

    assert [(e.id, e.quantity, e.combo_count) for e in frame.events] == [("e1", 1, 1), ("e2", 5, 2)]


def test_the_cheapest_gifts_are_summarised_first():
    events = events_of([(1, 1, "a", None), (1, 1, "a", None), (100, 1, "b", None)])
    frame = build_frame(events, Cursor(), RESERVE_BYTES + 250)

    assert [event.gift for event in frame.events] == ["g100"]
    assert [(line.gift, line.quantity, line.senders) for line in frame.summary] == [("g1", 2, 1)]


def test_lines_that_do_not_fit_are_counted_together():
    events = events_of([(1, 2, "a", None), (100, 3, "a", None), (1, 2, "b", None)])
    frame = build_frame(events, Cursor(), 0)

    assert [(line.gift, line.quantity) for line in frame.summary] == [("*", 7)]
