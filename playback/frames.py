"""Turns a tick's gifts into one frame: combos merged, and what does not fit summarised."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from gifts.room_log import Cursor, GiftEvent

_encode = msgspec.json.Encoder().encode


class Summary(msgspec.Struct):
    gift: str
    quantity: int
    senders: int


class GiftsFrame(msgspec.Struct, tag="gifts"):
    epoch: str
    offset: str
    events: list[GiftEvent]
    summary: list[Summary]


def build_frame(events: Sequence[GiftEvent], end: Cursor, budget_bytes: int) -> GiftsFrame:
    """Every quantity is in the frame once. Top-tier gifts are outside the budget."""
    merged = _merge_combos(events)
    shown = {event.id for event in merged if event.tier == "top"}
    others = [event for event in merged if event.tier != "top"]
    for event in sorted(others, key=lambda event: -event.price * event.quantity):
        budget_bytes -= len(_encode(event)) + 1
        if budget_bytes < 0:
            break
        shown.add(event.id)
    return GiftsFrame(
        end.epoch,
        end.offset,
        [event for event in merged if event.id in shown],
        _summarise(event for event in others if event.id not in shown),
    )


def _merge_combos(events: Sequence[GiftEvent]) -> list[GiftEvent]:
    merged: dict[object, GiftEvent] = {}
    for event in events:
        if event.combo_id is None or event.tier == "top":
            merged[event.id] = event
            continue
        run = (event.sender and event.sender.id, event.gift, event.price, event.to, event.combo_id)
        earlier = merged.pop(run, None)
        merged[run] = (
            replace(event, quantity=earlier.quantity + event.quantity) if earlier else event
        )
    return list(merged.values())


def _summarise(events: Iterable[GiftEvent]) -> list[Summary]:
    quantities: Counter[str] = Counter()
    senders = defaultdict(set)
    for event in events:
        quantities[event.gift] += event.quantity
        senders[event.gift].add(event.sender.id if event.sender else event.id)
    return [Summary(gift, total, len(senders[gift])) for gift, total in quantities.most_common()]
