"""Counts each committed gift once: the sums and the mark move in one script.

After a wipe it counts the current week first, and then the past, backwards.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from django.conf import settings

from gifts.bus import NEWS_CHANNEL, News, blocking_bus, script
from gifts.leaderboards import keys
from gifts.leaderboards.keys import ALL_ROOMS, SPANS, board_of, period_of
from gifts.ledger import Movement, gift_movements
from wallet import days
from wallet.books import feed
from wallet.books.feed import Position
from wallet.cache.protocol import pack
from wallet.days import QUARTER_MS, Period
from wallet.transfers import now_ms

# A step may take two, and Lua unpacks fewer than 8,000 values: two for each.
BATCH = 1900


class Mark(NamedTuple):
    seq: int
    booked_ms: int
    uncounted_to: int  # the past up to this entry is still to be counted


def follow_ledger(shard: str) -> bool:
    """Count a batch, and say whether there is more. Any number of workers may do so at once."""
    prefix = keys.current_prefix()
    stored = blocking_bus().hget(f"{prefix}marks", shard)
    if stored:
        mark = msgspec.json.decode(stored, type=Mark)
    else:
        seq = feed.last_seq_sent_before(shard, days.bounds(Period.WEEK, now_ms())[0])
        mark = Mark(*feed.position_at(shard, seq), uncounted_to=seq)
    if not feed.is_intact(shard, Position(mark.seq, mark.booked_ms)):
        keys.start_over()
        return True
    entries = feed.entries_after(shard, mark.seq, BATCH)
    is_current = len(entries) < BATCH
    past_from = max(mark.uncounted_to - BATCH, 0) if is_current else mark.uncounted_to
    past = feed.entries_after(shard, past_from, mark.uncounted_to - past_from)
    if stored and not entries and not past and blocking_bus().sismember(f"{prefix}current", shard):
        return False
    new = Mark(*feed.position_at(shard, mark.seq + len(entries)), past_from)
    earlier, later = gift_movements(shard, past), gift_movements(shard, entries)
    flags = (int(is_current), int(is_current and not past_from))
    script("count").run(
        blocking_bus(), [keys.GENERATION], prefix, shard, stored or "", msgspec.json.encode(new),
        *flags, pack(_increments([*earlier, *later])), pack(_names(earlier)), pack(_names(later)),
    )  # fmt: skip
    if later:
        blocking_bus().publish(NEWS_CHANNEL, pack(News(boards=list({each.room for each in later}))))
    return not all(flags)


def is_whole() -> bool:
    return blocking_bus().scard(f"{keys.current_prefix()}whole") >= len(settings.SHARDS)


def _increments(
    movements: Sequence[Movement],
) -> list[tuple[list[tuple[str, int]], list[str], list[str]]]:
    """Groups of boards, each with its end, that take the same members and amounts."""
    senders: dict[tuple[int, str, str], dict[str, int]] = defaultdict(lambda: defaultdict(int))
    rooms: dict[tuple[int, str, str], dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for each in movements:
        quarter = each.sent_ms // QUARTER_MS
        rooms[quarter, ALL_ROOMS, each.currency][each.room] += each.amount
        if not each.details.anonymous:
            senders[quarter, each.room, each.currency][each.user] += each.amount
    now = now_ms()
    periods = {
        quarter: [period_of(span, quarter * QUARTER_MS) for span in SPANS]
        for quarter, _, _ in rooms
    }
    return [
        (
            [
                (board_of(room, currency, period), ends_ms)
                for period, ends_ms in periods[quarter][: 1 if room == ALL_ROOMS else None]
                if not 0 < ends_ms <= now
            ],
            list(amounts),
            # As text, since Lua would write each number out again for every board.
            list(map(str, amounts.values())),
        )
        for (quarter, room, currency), amounts in (senders | rooms).items()
    ]


def _names(movements: Sequence[Movement]) -> list[str]:
    named = {
        each.user: name
        for each in movements
        if each.amount > 0 and (name := each.details.sender_name)
    }
    return [text for pair in named.items() for text in pair]
