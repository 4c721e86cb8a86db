import secrets

from django.urls import path
from django.views.generic import TemplateView
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from giftroom.api.access import ANYONE
from giftroom.api.answers import Answer, answer
from giftroom.api.base import ApiView
from giftroom.api.schema import endpoint
from giftroom.demo.seed import ROOMS
from gifts import tokens
from gifts.inputs import DEFAULT_CURRENCY
from wallet.online import crediting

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


urlpatterns = [
    path("demo", TemplateView.as_view(template_name="demo/room.html"), {"rooms": ROOMS}),
    path("api/v1/demo/visitors", Visitors.as_view()),
]
