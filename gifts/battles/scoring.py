"""Adds the shards' tallies up, stores the results that are due, and tells the rooms."""

from collections.abc import Sequence
from typing import Any

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Count, F, Max, Q

from gifts.battles.state import SHOWN, BattleState, Shown, with_scores
from gifts.battles.tallying import is_any_unfinished
from gifts.bus import NEWS_CHANNEL, News, blocking_bus
from gifts.models import Battle, BattleTally, Revision, Room
from wallet import activity
from wallet.cache.protocol import pack
from wallet.transfers import now_ms

RESULT_SHOWN_MS = 10_000
# Longer than a step, so that the bars go only when the worker has stopped writing them.
KEPT_MS = 3000


def score_battles() -> None:
    if not is_any_unfinished() and not blocking_bus().exists(SHOWN):
        return
    recent = Q(result_seq=None) | Q(finished_ms__gt=now_ms() - RESULT_SHOWN_MS)
    # A worker that has been restarted may know a shard more than this one.
    known = Q(tallies__shard__in=settings.SHARDS, tallies__ends_ms=F("ends_ms"))
    complete = Count("tallies__shard", filter=known & Q(tallies__is_complete=True))
    battles = list(
        with_scores(Battle.objects.filter(recent)).annotate(complete=complete).order_by("starts_ms")
    )
    for battle in battles:
        if battle.result_seq is None and battle.complete == len(settings.SHARDS):
            _store_result(battle)
        elif battle.result_seq is None and battle.ends_ms <= now_ms():
            activity.stir_all()  # a quiet shard too must say that it has nothing more
    if battles:
        _show(battles)


@transaction.atomic
def _store_result(battle: Battle) -> None:
    Revision.lock()
    last = Battle.objects.aggregate(
        seq=Max("result_seq", default=0), ms=Max("finished_ms", default=0)
    )
    left, right = battle.scores
    Battle.objects.filter(id=battle.id, result_seq=None).update(
        left_score=left,
        right_score=right,
        result_seq=last["seq"] + 1,
        finished_ms=max(now_ms(), last["ms"]),
    )
    BattleTally.objects.filter(battle=battle).delete()
    battle.refresh_from_db()


def _show(battles: Sequence[Battle]) -> None:
    """Oldest first, so that a room shows its latest."""
    rooms = {room for battle in battles for room in battle.rooms}
    titles = dict(Room.objects.filter(id__in=rooms).values_list("id", "title"))
    shown: dict[Any, bytes] = {}
    for battle in battles:
        state = Shown(BattleState.of(battle), [titles.get(room, "")[:40] for room in battle.rooms])
        shown |= dict.fromkeys(battle.rooms, msgspec.json.encode(state))
    pipeline = blocking_bus().pipeline()
    pipeline.unlink(SHOWN)
    pipeline.hset(SHOWN, mapping=shown)
    pipeline.pexpire(SHOWN, KEPT_MS)
    pipeline.publish(NEWS_CHANNEL, pack(News(boards=list(rooms))))
    pipeline.execute()
