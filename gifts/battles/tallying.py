"""Counts each shard's part of the scores from its ledger."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
from django.db import DEFAULT_DB_ALIAS
from msgspec.structs import astuple

from gifts.models import Battle, BattleTally
from wallet.books import bulk, feed
from wallet.books.feed import Position
from wallet.books.shards import read_state
from wallet.recovery.drain import has_booked_all_sent_before
from wallet.transfers import ANSWERED_WITHIN_MS, Kind, Status, Transfer, now_ms, time_in

BATCH = 10_000


class Tally(msgspec.Struct):
    """A row of `BattleTally`. Models would cost more than the counting."""

    battle_id: str
    shard: str
    ends_ms: int
    seq: int
    booked_ms: int
    left_score: int = 0
    right_score: int = 0
    is_complete: bool = False


class Rules(NamedTuple):
    id: str
    left_room: str
    right_room: str
    currency: str
    starts_ms: int
    ends_ms: int


_UNFINISHED = Battle.objects.filter(result_seq=None)
is_any_unfinished = bulk.Probe(_UNFINISHED)
_COLUMNS = Tally.__struct_fields__
_OVERWRITE = ", ".join(f"{name} = VALUES({name})" for name in _COLUMNS[2:])


def tally_shard(shard: str) -> bool:
    """Says whether there is more to count."""
    if not is_any_unfinished():
        return False
    battles = {row[0]: Rules(*row) for row in _UNFINISHED.values_list(*Rules._fields)}
    tallies = [tally for tally in _tallies(shard, battles) if not tally.is_complete]
    # Asked before the ledger's end is read, so that this end includes them.
    bells = {tally.ends_ms for tally in tallies if tally.ends_ms < now_ms()}
    settled = {ends_ms for ends_ms in bells if has_booked_all_sent_before(shard, ends_ms)}
    last_seq = read_state(shard).last_seq
    # Those at one place go on together. A newcomer goes on alone until it has caught up.
    by_place = defaultdict(list)
    for tally in tallies:
        by_place[tally.seq].append(tally)
    for seq, together in by_place.items():
        entries = feed.entries_after(shard, seq, min(BATCH, last_seq - seq))
        _count(together, battles, entries, 1)
        end = feed.position_at(shard, seq + len(entries))
        for tally in together:
            tally.seq, tally.booked_ms = end
            tally.is_complete = tally.ends_ms in settled and end.seq == last_seq
    # Overwriting another worker's newer tally does no harm: the next step counts on from here.
    bulk.insert(
        DEFAULT_DB_ALIAS,
        BattleTally._meta.db_table,
        _COLUMNS,
        map(astuple, tallies),
        or_update=_OVERWRITE,
    )
    return any(tally.seq < last_seq for tally in tallies)


def _tallies(shard: str, battles: Mapping[str, Rules]) -> Iterator[Tally]:
    rows = BattleTally.objects.filter(shard=shard, battle__result_seq=None).values_list(*_COLUMNS)
    stored = {row[0]: Tally(*row) for row in rows}
    positions = {Position(tally.seq, tally.booked_ms) for tally in stored.values()}
    intact = {position for position in positions if feed.is_intact(shard, position)}
    for battle in battles.values():
        tally = stored.get(battle.id)
        if not tally or (tally.seq, tally.booked_ms) not in intact:
            tally = Tally(battle.id, shard, battle.ends_ms, *_before(shard, battle.starts_ms))
        elif tally.ends_ms != battle.ends_ms:
            _take_back_to(_before(shard, battle.ends_ms), tally, battles)
            tally.ends_ms, tally.is_complete = battle.ends_ms, False
        yield tally


def _before(shard: str, at_ms: int) -> Position:
    return feed.position_at(shard, feed.last_seq_before(shard, at_ms - ANSWERED_WITHIN_MS))


def _take_back_to(position: Position, tally: Tally, battles: Mapping[str, Rules]) -> None:
    """For a bell that was rung early: what has been counted since may have come after it."""
    if position.seq < tally.seq:
        _count(
            [tally],
            battles,
            feed.entries_after(tally.shard, position.seq, tally.seq - position.seq),
            -1,
        )
        tally.seq, tally.booked_ms = position


def _count(
    tallies: Sequence[Tally], battles: Mapping[str, Rules], entries: Sequence[Transfer], sign: int
) -> None:
    """A gift counts by when it was accepted. Its refund counts only if it too beat the bell."""
    sides = defaultdict(list)
    for tally in tallies:
        battle = battles[tally.battle_id]
        for room in (battle.left_room, battle.right_room):
            sides[room].append((tally, battle.currency, battle.starts_ms, room == battle.left_room))
    for entry in entries:
        for tally, currency, starts_ms, is_left in sides.get(entry.room, ()):
            if entry.kind is Kind.GIFT and entry.status is not Status.VOIDED:
                sent_ms, change = entry.at_ms, sign * entry.amount
            elif entry.kind is Kind.REFUND:
                sent_ms, change = time_in(entry.id), -sign * entry.amount
            else:
                continue
            if entry.currency == currency and starts_ms <= sent_ms < tally.ends_ms > entry.at_ms:
                if is_left:
                    tally.left_score += change
                else:
                    tally.right_score += change
