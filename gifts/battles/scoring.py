"""The worker's part: each shard is tallied on its own, and the tallies make the score."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Max, Q

from gifts.battles.state import BattleState, Shown, key_of
from gifts.bus import NEWS_CHANNEL, News, blocking_bus
from gifts.models import Battle, BattleTally, Revision, Room
from wallet.books import bulk, feed
from wallet.books.feed import Position
from wallet.books.shards import read_state
from wallet.cache.protocol import pack
from wallet.recovery.drain import ANSWERED_WITHIN_MS, has_booked_all_sent_before
from wallet.transfers import now_ms, time_in

BATCH = 20_000
RESULT_SHOWN_MS = 10_000
# Longer than a step, so that a room's bar goes only when the worker has stopped writing it.
KEPT_MS = 3000

_IN_ROOMS = (
    "SELECT seq, id, room, currency, IF(kind = 'gift', amount, -amount), at_ms "
    "FROM wallet_entry FORCE INDEX (PRIMARY) "
    "WHERE seq > %s AND seq <= %s AND room IN %s AND kind IN ('gift', 'refund') AND NOT voided"
)


def tally_shard(shard: str) -> bool:
    """Says whether there is more to count."""
    battles = list(Battle.objects.filter(result_seq=None))
    if not battles:
        return False
    tallies = [tally for tally in _tallies(shard, battles) if not tally.is_complete]
    # Asked before the ledger's end is read, so that this end includes them.
    over = [
        t for t in tallies if t.ends_ms < now_ms() and has_booked_all_sent_before(shard, t.ends_ms)
    ]
    last_seq = read_state(shard).last_seq
    # One that is far behind goes first, and the others wait until it has caught up with them.
    seq = min((tally.seq for tally in tallies), default=last_seq)
    end = feed.position_at(shard, min(seq + BATCH, last_seq))
    due = [tally for tally in tallies if tally.seq <= end.seq]
    _count(shard, due, seq, end.seq)
    for tally in due:
        tally.seq, tally.booked_ms = end
        tally.is_complete = tally in over and end.seq == last_seq
    # Overwriting another worker's newer tally does no harm: the next step counts on from here.
    fields = ["ends_ms", "seq", "booked_ms", "left_score", "right_score", "is_complete"]
    BattleTally.objects.bulk_create(due, update_conflicts=True, update_fields=fields)
    return end.seq < last_seq


def _tallies(shard: str, battles: Sequence[Battle]) -> list[BattleTally]:
    stored = {t.battle_id: t for t in BattleTally.objects.filter(shard=shard, battle__in=battles)}
    positions = {Position(tally.seq, tally.booked_ms) for tally in stored.values()}
    intact = {position for position in positions if feed.is_intact(shard, position)}
    tallies = []
    for battle in battles:
        tally = stored.get(battle.id)
        if (
            not tally
            or tally.ends_ms != battle.ends_ms
            or (tally.seq, tally.booked_ms) not in intact
        ):
            seq = feed.last_seq_before(shard, battle.starts_ms - ANSWERED_WITHIN_MS)
            tally = BattleTally(
                shard=shard, ends_ms=battle.ends_ms, **feed.position_at(shard, seq)._asdict()
            )
        tally.battle = battle
        tallies.append(tally)
    return tallies


def _count(shard: str, tallies: Sequence[BattleTally], seq: int, last_seq: int) -> None:
    """A gift counts by when it was accepted. Its refund counts only if it too beat the bell."""
    by_room = defaultdict(list)
    for tally in tallies:
        for room in tally.battle.rooms:
            by_room[room].append((tally, tally.battle))
    rows = bulk.select(shard, _IN_ROOMS, seq, last_seq, tuple(by_room)) if by_room else ()
    for own_seq, own_id, room, currency, amount, at_ms in rows:
        for tally, battle in by_room[room]:
            is_in_time = (
                battle.starts_ms <= time_in(own_id) < battle.ends_ms and at_ms < battle.ends_ms
            )
            if is_in_time and own_seq > tally.seq and currency == battle.currency:
                if room == battle.left_room:
                    tally.left_score += amount
                else:
                    tally.right_score += amount


def score_battles() -> None:
    """Add the tallies up, store the results that are due, and tell the rooms."""
    recent = Q(result_seq=None) | Q(finished_ms__gt=now_ms() - RESULT_SHOWN_MS)
    battles = list(Battle.objects.filter(recent).order_by("starts_ms").prefetch_related("tallies"))
    for battle in battles:
        if battle.result_seq is None:
            _score(battle)
    if battles:
        _show(battles)


def _score(battle: Battle) -> None:
    tallies = battle.tallies.all()
    scores = sum(t.left_score for t in tallies), sum(t.right_score for t in tallies)
    complete = {t.shard for t in tallies if t.is_complete and t.ends_ms == battle.ends_ms}
    unfinished = Battle.objects.filter(id=battle.id, result_seq=None)
    if complete >= set(settings.SHARDS):
        with transaction.atomic():
            Revision.lock()
            last = Battle.objects.aggregate(
                seq=Max("result_seq", default=0), ms=Max("finished_ms", default=0)
            )
            result = {"result_seq": last["seq"] + 1, "finished_ms": max(now_ms(), last["ms"])}
            unfinished.update(left_score=scores[0], right_score=scores[1], **result)
            BattleTally.objects.filter(battle=battle).delete()
        battle.refresh_from_db()
    elif scores != (battle.left_score, battle.right_score):
        battle.left_score, battle.right_score = scores
        unfinished.update(left_score=scores[0], right_score=scores[1])


def _show(battles: Sequence[Battle]) -> None:
    """Oldest first, so that a room shows its latest."""
    rooms = {room for battle in battles for room in battle.rooms}
    titles = dict(Room.objects.filter(id__in=rooms).values_list("id", "title"))
    pipeline = blocking_bus().pipeline()
    for battle in battles:
        shown = Shown(BattleState.of(battle), [titles.get(room, "")[:40] for room in battle.rooms])
        for room in battle.rooms:
            pipeline.set(key_of(room), msgspec.json.encode(shown), px=KEPT_MS)
    pipeline.publish(NEWS_CHANNEL, pack(News(boards=list(rooms))))
    pipeline.execute()
