"""What streamers earn, and what they are paid."""

from datetime import date, datetime, timedelta
from typing import Annotated

import msgspec
from django.utils import timezone
from msgspec import UNSET, Meta, UnsetType
from rest_framework.request import Request

from giftroom.api.access import server, viewer_or_server
from giftroom.api.answers import Answer, answer, created, saved
from giftroom.api.base import ApiView, in_control
from giftroom.api.paging import Page, Paging, page_of_rows
from giftroom.api.schema import IDEMPOTENCY_KEY, endpoint, path_id
from gifts import earnings, editing, models, payouts
from gifts.api_keys import Scope
from gifts.inputs import (
    DEFAULT_CURRENCY,
    CurrencyCode,
    Input,
    ShareBps,
    checked_id,
    invalid,
)

MOST_DAYS = 366

Coins = Annotated[str, Meta(description="An exact decimal, such as `1.5`.")]
Day = Annotated[date, Meta(description="In the platform's time zone.")]

_STREAMER = [path_id("streamer")]
_OWN = viewer_or_server(Scope.READ)


class Earned(msgspec.Struct):
    gross: int
    earned: Coins


class Payable(msgspec.Struct):
    """`available` is `earned` less `held` and `paid`. Below zero, it carries forward."""

    earned: Coins
    held: Coins
    paid: int
    available: Coins


class Days(msgspec.Struct, rename={"first": "from", "last": "to"}):
    first: Day | None = None
    last: Day | None = None


class EarningsDay(msgspec.Struct):
    day: date
    currency: str
    gifts: int
    refunds: int
    earned: Coins
    paid: int


class PayoutInput(Input, kw_only=True):
    currency: CurrencyCode = DEFAULT_CURRENCY
    amount: (
        Annotated[int, Meta(ge=1, le=2**53, description="By default, all that is available.")]
        | None
    ) = None
    reference: Annotated[str, Meta(max_length=200)] = ""


class Payout(msgspec.Struct):
    id: str
    streamer: str
    currency: str
    amount: int
    reference: str
    created_at: datetime

    @classmethod
    def of(cls, payout: models.Payout) -> "Payout":
        return msgspec.convert(payout, cls, from_attributes=True)


class Shares(Input):
    shares: Annotated[dict[CurrencyCode, ShareBps], Meta(max_length=100)]


class CurrencyInput(Input, kw_only=True):
    share_bps: ShareBps | UnsetType = UNSET
    hold_days: Annotated[int, Meta(ge=0, le=3650)] | UnsetType = UNSET


class Currency(msgspec.Struct):
    id: str
    share_bps: int
    hold_days: int


class StreamerView(ApiView):
    def own(self, streamer: str) -> str:
        self.expect_self_or_server(streamer)
        return checked_id(streamer, "streamer")


class StreamerEarnings(StreamerView):
    @endpoint("get_earnings", _OWN, answers={200: dict[str, Earned]}, parameters=_STREAMER)
    async def get(self, request: Request, streamer: str) -> Answer:
        """All confirmed gifts less their refunds, and the streamer's share of that, by currency."""
        standings = await earnings.standings_of(self.own(streamer))
        return answer({name: Earned(s.gross, str(s.earned)) for name, s in _listed(standings)})


class StreamerPayable(StreamerView):
    @endpoint("get_payable", _OWN, answers={200: dict[str, Payable]}, parameters=_STREAMER)
    async def get(self, request: Request, streamer: str) -> Answer:
        """What can be paid out now, by currency."""
        standings = _listed(await earnings.payable_to(self.own(streamer)))
        return answer(
            {
                name: Payable(str(s.earned), str(s.held), s.paid, str(s.available))
                for name, s in standings
            }
        )


def _listed(standings: dict[str, earnings.Standing]) -> list[tuple[str, earnings.Standing]]:
    return sorted(standings.items()) or [(DEFAULT_CURRENCY, earnings.Standing())]


class StreamerStatement(StreamerView):
    @endpoint(
        "get_streamer_statement",
        _OWN,
        answers={200: Page[EarningsDay]},
        query=Days,
        parameters=_STREAMER,
    )
    async def get(self, request: Request, streamer: str) -> Answer:
        """A line for each day and currency, newest first: of 31 days by default, 366 at most."""
        asked, streamer = self.query(Days), self.own(streamer)
        last = asked.last or timezone.localdate()
        if not 2000 <= last.year < 3000:
            raise invalid("`to` must be a day of this millennium.", "to")
        first = asked.first or last - timedelta(days=30)
        if not 0 <= (last - first).days < MOST_DAYS:
            raise invalid(f"`from` must be within {MOST_DAYS} days before `to`.", "from")
        lines = await earnings.statement_of(streamer, first, last)
        return answer(
            Page([EarningsDay(*line[:4], str(line.earned), line.paid) for line in lines], None)
        )


class StreamerPayouts(StreamerView):
    @endpoint("list_payouts", _OWN, answers={200: Page[Payout]}, query=Paging, parameters=_STREAMER)
    async def get(self, request: Request, streamer: str) -> Answer:
        """Newest first."""
        rows = models.Payout.objects.filter(streamer=self.own(streamer))
        return answer(await page_of_rows(request, self.query(Paging), rows, Payout.of))

    @endpoint(
        "pay_out",
        server(Scope.PAYOUTS),
        body=PayoutInput,
        answers={201: Payout},
        parameters=[*_STREAMER, IDEMPOTENCY_KEY],
    )
    async def post(self, request: Request, streamer: str) -> Answer:
        """Record a payout, and then pay it. Its key belongs to the streamer, for ever."""
        asked, key = msgspec.structs.asdict(self.body(PayoutInput)), self.idempotency_key()
        paid = await payouts.pay_out(self.own(streamer), **asked, key=key, actor=self.actor)
        return created(Payout.of(paid.payout), paid)


class StreamerShares(StreamerView):
    @endpoint("get_shares", _OWN, answers={200: Shares}, parameters=_STREAMER)
    async def get(self, request: Request, streamer: str) -> Answer:
        """The currencies in which this streamer has a share of their own."""
        row = await in_control(models.Streamer.objects.filter(id=self.own(streamer)).first)
        return answer(Shares(row.shares if row else {}))

    @endpoint(
        "put_shares",
        server(Scope.PAYOUTS),
        body=Shares,
        answers={200: Shares},
        parameters=_STREAMER,
    )
    async def put(self, request: Request, streamer: str) -> Answer:
        """Replace them, for gifts from now on. Any other currency pays its own share."""
        asked = self.body(Shares)
        await editing.put(models.Streamer, self.own(streamer), {"shares": asked.shares})
        return answer(asked)


class CurrencyDetail(ApiView):
    @endpoint(
        "put_currency",
        server(Scope.PAYOUTS),
        body=CurrencyInput,
        answers={200: Currency, 201: Currency},
        parameters=[path_id("currency")],
    )
    async def put(self, request: Request, currency: str) -> Answer:
        """Set a currency's share, for gifts from now on, and its hold. Omitted fields are kept."""
        fields = msgspec.to_builtins(self.body(CurrencyInput))
        row, is_new = await editing.put(
            models.Currency, checked_id(currency, "currency", 32), fields
        )
        return saved(msgspec.convert(row, Currency, from_attributes=True), is_new)
