from typing import Annotated

import msgspec
from msgspec import Meta
from rest_framework.request import Request

from giftroom.api.access import viewer_or_server
from giftroom.api.answers import Answer, answer
from giftroom.api.base import ApiView
from giftroom.api.paging import Page
from giftroom.api.rooms import known_room
from giftroom.api.schema import endpoint, path_id
from gifts.api_keys import Scope
from gifts.directory import directory
from gifts.inputs import CurrencyCode, Id
from gifts.leaderboards.keys import ALL_ROOMS, Span
from gifts.leaderboards.reading import Ask, read_board
from gifts.tokens import Viewer

_ANY_VIEWER = viewer_or_server(Scope.READ)


class RoomsQuery(msgspec.Struct):
    currency: (
        Annotated[CurrencyCode, Meta(description="By default, the one that staff have set.")] | None
    ) = None
    limit: Annotated[int, Meta(ge=1, le=200)] = 50


class SendersQuery(RoomsQuery):
    period: Span = "all"
    user: Annotated[Id, Meta(description="For a server: whose rank `me` gives.")] | None = None


class TopSender(msgspec.Struct, gc=False):
    user: str
    name: str
    amount: int


class OwnRank(msgspec.Struct):
    rank: int
    amount: int


class Leaderboard(Page[TopSender]):
    me: OwnRank | None


class TopRoom(msgspec.Struct):
    room: str
    amount: int


class RoomLeaderboard(ApiView):
    @endpoint(
        "get_leaderboard",
        _ANY_VIEWER,
        answers={200: Leaderboard},
        query=SendersQuery,
        parameters=[path_id("room")],
    )
    async def get(self, request: Request, room: str) -> Answer:
        """The room's top senders, net of refunds. Anonymous gifts count for nobody."""
        asked, row = self.query(SendersQuery), await known_room(room)
        user = self.caller.id if isinstance(self.caller, Viewer) else asked.user
        currency = asked.currency or directory.policy.score_currency
        board = await read_board(Ask(row.id, currency, asked.period, asked.limit, user or ""))
        me = OwnRank(board.rank, board.amount) if board.amount > 0 else None
        return answer(Leaderboard([TopSender(*place) for place in board.places], None, me))


class TopRooms(ApiView):
    @endpoint("get_top_rooms", _ANY_VIEWER, answers={200: Page[TopRoom]}, query=RoomsQuery)
    async def get(self, request: Request) -> Answer:
        """The rooms that were given most in the current hour."""
        asked = self.query(RoomsQuery)
        currency = asked.currency or directory.policy.score_currency
        board = await read_board(Ask(ALL_ROOMS, currency, "hour", asked.limit))
        return answer(Page([TopRoom(place.member, place.amount) for place in board.places], None))
