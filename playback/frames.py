"""Turns a tick's gifts into one frame: combos merged, and what does not fit summarised."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from gifts.room_log import Cursor, GiftEvent

# Stands for the cheapest gifts when even their summary lines do not fit. No gift has this id.
OTHER_GIFTS = "*"
# Events leave this much of a budget alone, so that the next frame's summary finds room.
RESERVE_BYTES = 2000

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


def size_of(items: Iterable[object]) -> int:
    return sum(len(_encode(item)) + 1 for item in items)


def build_frame(events: Sequence[GiftEvent], end: Cursor, budget_bytes: int) -> GiftsFrame:
    """Every quantity is in the frame once. Top-tier gifts are outside the budget.

    Only the envelope and one summary line may exceed it.
    """
    merged = _merge_combos(events)
    others = sorted((event for event in merged if event.tier != "top"), key=_value, reverse=True)
    spare_bytes = budget_bytes - RESERVE_BYTES
    count = _how_many_fit(others, spare_bytes)
    if count < len(others):
        # However many lines the summary needs, the most valuable events keep a share.
        for_summary = min(size_of(_summarise(others[count:])), spare_bytes * 3 // 4)
        count = _how_many_fit(others[:count], spare_bytes - for_summary)
    folded = {event.id for event in others[count:]}
    return GiftsFrame(
        end.epoch,
        end.offset,
        [event for event in merged if event.id not in folded],
        _shortened(_summarise(others[count:]), budget_bytes - size_of(others[:count])),
    )


def _value(event: GiftEvent) -> int:
    return event.price * event.quantity


def _how_many_fit(items: Sequence[object], budget_bytes: int) -> int:
    for count, item in enumerate(items):
        budget_bytes -= size_of([item])
        if budget_bytes < 0:
            return count
    return len(items)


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
    """A line for each gift, the most valuable line first."""
    values: Counter[str] = Counter()
    quantities: Counter[str] = Counter()
    senders = defaultdict(set)
    for event in events:
        values[event.gift] += _value(event)
        quantities[event.gift] += event.quantity
        senders[event.gift].add(event.sender.id if event.sender else event.id)
    return [Summary(gift, quantities[gift], len(senders[gift])) for gift, _ in values.most_common()]


def _shortened(lines: list[Summary], budget_bytes: int) -> list[Summary]:
    count = _how_many_fit(lines, budget_bytes)
    if len(rest := lines[count:]) <= 1:
        return lines
    quantity, senders = sum(line.quantity for line in rest), sum(line.senders for line in rest)
    return [*lines[:count], Summary(OTHER_GIFTS, quantity, senders)]
