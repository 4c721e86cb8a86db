from typing import Annotated

from msgspec import Meta
from rest_framework.request import Request

from giftroom.api.access import server, viewer_or_server
from giftroom.api.answers import Answer, answer, saved
from giftroom.api.base import ApiView, in_control, not_found
from giftroom.api.rooms import known_room
from giftroom.api.schema import endpoint, path_id
from gifts import models
from gifts.api_keys import Scope
from gifts.battles import arranging
from gifts.battles.state import BattleState
from gifts.directory import directory
from gifts.inputs import CurrencyCode, Id, Input, checked_id

_BATTLE = [path_id("battle")]
_ANY_VIEWER = viewer_or_server(Scope.READ)


class BattleInput(Input, kw_only=True):
    rooms: Annotated[list[Id], Meta(min_length=2, max_length=2)]
    seconds: Annotated[int, Meta(ge=1, le=arranging.MOST_SECONDS)]
    currency: CurrencyCode | None = None


def _found(battle: models.Battle | None) -> Answer:
    if battle is None:
        raise not_found("battle")
    return answer(BattleState.of(battle))


class BattleDetail(ApiView):
    @endpoint("get_battle", _ANY_VIEWER, answers={200: BattleState}, parameters=_BATTLE)
    async def get(self, request: Request, battle: str) -> Answer:
        """Its score so far, or its result."""
        return _found(await in_control(lambda: arranging.find_battle(checked_id(battle, "battle"))))

    @endpoint(
        "start_battle",
        server(Scope.ROOMS),
        body=BattleInput,
        answers={200: BattleState, 201: BattleState},
        parameters=_BATTLE,
    )
    async def put(self, request: Request, battle: str) -> Answer:
        """Start a battle now, under an id of your own. A repeat changes nothing."""
        asked = self.body(BattleInput)
        wanted = models.Battle(
            id=checked_id(battle, "battle"),
            left_room=asked.rooms[0],
            right_room=asked.rooms[1],
            seconds=asked.seconds,
            currency=asked.currency or directory.policy.score_currency,
        )
        started, is_new = await in_control(lambda: arranging.start_battle(wanted))
        return saved(BattleState.of(started), is_new)


class BattleEnd(ApiView):
    @endpoint("end_battle", server(Scope.ROOMS), answers={200: BattleState}, parameters=_BATTLE)
    async def post(self, request: Request, battle: str) -> Answer:
        """Ring the bell early."""
        return _found(await in_control(lambda: arranging.end_battle(checked_id(battle, "battle"))))


class RoomBattle(ApiView):
    @endpoint(
        "get_latest_battle", _ANY_VIEWER, answers={200: BattleState}, parameters=[path_id("room")]
    )
    async def get(self, request: Request, room: str) -> Answer:
        """The room's latest battle."""
        row = await known_room(room)
        return _found(await in_control(lambda: arranging.latest_battle_of(row.id)))
