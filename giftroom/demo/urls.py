import secrets

from django.urls import path
from django.views.generic import TemplateView
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from giftroom.api.access import ANYONE
from giftroom.api.answers import Answer, answer
from giftroom.api.base import ApiView, in_control, not_found
from giftroom.api.rooms import new_overlay_address
from giftroom.api.schema import endpoint
from giftroom.demo import storm
from giftroom.demo.seed import ROOMS
from gifts import tokens
from gifts.battles.arranging import start_battle
from gifts.directory import directory
from gifts.inputs import DEFAULT_CURRENCY
from gifts.models import Battle
from wallet.online import crediting

BATTLE_S = 30
FREE_COINS = 10_000
TOKEN_LIFETIME_S = 24 * 3600


@extend_schema(exclude=True)
class Visitors(ApiView):
    @endpoint("new_demo_visitor", ANYONE, answers={200: None})
    async def post(self, request: Request) -> Answer:
        user = f"demo:{secrets.token_hex(8)}"
        await crediting.grant(
            user=user, currency=DEFAULT_CURRENCY, amount=FREE_COINS, reason="demo", key="welcome"
        )
        name = f"Guest {secrets.randbelow(9000) + 1000}"
        token = tokens.issue(user, tokens.demo_secret(), TOKEN_LIFETIME_S, name=name)
        return answer({"token": token, "name": name})


@extend_schema(exclude=True)
class Storms(ApiView):
    @endpoint("start_demo_storm", ANYONE, answers={200: None})
    async def post(self, request: Request, room: str) -> Answer:
        storm.start(await _demo_room(room), storm.CROWD)
        return answer({"seconds": storm.SECONDS})


@extend_schema(exclude=True)
class Overlay(ApiView):
    @endpoint("issue_demo_overlay", ANYONE, answers={200: None})
    async def post(self, request: Request, room: str) -> Answer:
        return answer(await new_overlay_address(request, await _demo_room(room)))


@extend_schema(exclude=True)
class Battles(ApiView):
    @endpoint("start_demo_battle", ANYONE, answers={200: None})
    async def post(self, request: Request) -> Answer:
        left, right = [await _demo_room(room) for room in ROOMS]
        battle = Battle(
            id=f"demo:{secrets.token_hex(8)}", left_room=left, right_room=right,
            seconds=BATTLE_S, currency=DEFAULT_CURRENCY,
        )  # fmt: skip
        await in_control(lambda: start_battle(battle))
        for room in ROOMS:
            storm.start(room, storm.FANS)
        return answer({"id": battle.id})


async def _demo_room(room_id: str) -> str:
    room = await directory.room(room_id)
    if not room or not room.demo:
        raise not_found("demo room")
    return room.id


urlpatterns = [
    path("demo", TemplateView.as_view(template_name="demo/room.html"), {"rooms": ROOMS}),
    path("api/v1/demo/battles", Battles.as_view()),
    path("api/v1/demo/visitors", Visitors.as_view()),
    path("api/v1/demo/rooms/<str:room>/storms", Storms.as_view()),
    path("api/v1/demo/rooms/<str:room>/overlay", Overlay.as_view()),
]
