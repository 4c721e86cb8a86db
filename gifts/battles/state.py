"""A battle as callers and rooms see it."""

from datetime import datetime
from typing import Literal, Self

import msgspec
from django.db.models import QuerySet, Sum

from gifts.models import Battle
from wallet.days import moment
from wallet.transfers import now_ms

SHOWN = "giftroom:battles"  # a hash on the bus, by room


class Side(msgspec.Struct):
    room: str
    score: int


class BattleState(msgspec.Struct):
    """After the bell it is `counting`, until every gift that was in time has been booked."""

    id: str
    status: Literal["running", "counting", "finished"]
    currency: str
    sides: list[Side]
    winner: str | None
    starts_at: datetime
    ends_at: datetime

    @classmethod
    def of(cls, battle: Battle) -> Self:
        is_running = now_ms() < battle.ends_ms
        return cls(
            battle.id,
            "finished" if battle.result_seq else "running" if is_running else "counting",
            battle.currency,
            list(map(Side, battle.rooms, battle.scores)),
            battle.winner,
            moment(battle.starts_ms),
            moment(battle.ends_ms),
        )


class Shown(msgspec.Struct):
    """What the bus holds for each room in a battle."""

    battle: BattleState
    titles: list[str]


def with_scores(battles: QuerySet[Battle]) -> QuerySet[Battle]:
    """Lets `Battle.scores` answer before the result is stored."""
    return battles.annotate(  # type: ignore[no-redef]
        left_so_far=Sum("tallies__left_score", default=0),
        right_so_far=Sum("tallies__right_score", default=0),
    )
