from django.db import transaction
from django.db.models import Q, QuerySet

from gifts.battles.state import with_scores
from gifts.inputs import invalid
from gifts.models import Battle, Revision, Room
from wallet.refusals import Code, Refusal
from wallet.transfers import now_ms

MOST_SECONDS = 24 * 3600


def find_battle(battle_id: str) -> Battle | None:
    return with_scores(Battle.objects.filter(id=battle_id)).first()


def latest_battle_of(room: str) -> Battle | None:
    latest = battles_of(room).order_by("starts_ms").last()
    return latest and find_battle(latest.id)


def battles_of(room: str) -> QuerySet[Battle]:
    return Battle.objects.filter(Q(left_room=room) | Q(right_room=room))


@transaction.atomic
def start_battle(battle: Battle) -> tuple[Battle, bool]:
    """It starts now. Says whether it is new: a repeat returns the first."""
    Revision.lock()
    if earlier := find_battle(battle.id):
        if any(getattr(earlier, n) != getattr(battle, n) for n in ("rooms", "currency", "seconds")):
            raise Refusal(Code.IDEMPOTENCY_MISMATCH, "Another battle has this id.", field="battle")
        return earlier, False
    if battle.left_room == battle.right_room:
        raise invalid("A battle takes two different rooms.", "rooms")
    battle.starts_ms = now_ms()
    battle.ends_ms = battle.starts_ms + 1000 * battle.seconds
    for room in battle.rooms:
        if not Room.objects.filter(id=room).exists():
            raise Refusal(Code.NOT_FOUND, f"There is no room {room}.", field="rooms")
        if battles_of(room).filter(result_seq=None, ends_ms__gt=battle.starts_ms).exists():
            raise Refusal(Code.BATTLE_RUNNING, f"{room} is in another battle.", field="rooms")
    battle.save(force_insert=True)
    battle.left_so_far = battle.right_so_far = 0
    return battle, True


def end_battle(battle_id: str) -> Battle | None:
    """Ring the bell now, unless it has rung."""
    battle, now = Battle.objects.filter(id=battle_id), now_ms()
    battle.filter(ends_ms__gt=now, result_seq=None).update(ends_ms=now)
    return find_battle(battle_id)
