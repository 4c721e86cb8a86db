"""Balances and statements, and the calls with which the platform moves coins."""

from datetime import datetime
from typing import Annotated, Any

import msgspec
from drf_spectacular.utils import OpenApiParameter
from msgspec import Meta
from msgspec.structs import asdict
from rest_framework.request import Request

from giftroom.api.access import VIEWER, server
from giftroom.api.answers import Answer, answer, created
from giftroom.api.base import ApiView, not_found
from giftroom.api.paging import Page, Paging, page_of
from giftroom.api.schema import IDEMPOTENCY_KEY, endpoint, path_id
from gifts.api_keys import Scope
from gifts.inputs import (
    DEFAULT_CURRENCY,
    KEY_PATTERN,
    Count,
    CurrencyCode,
    Id,
    Input,
    Key,
    Positive,
    Reason,
    checked_id,
    is_key,
)
from gifts.sending import Charged
from wallet.days import moment
from wallet.online import crediting, orders, spending
from wallet.transfers import Kind, Status, Transfer


class Wallet(msgspec.Struct):
    balances: dict[str, int]


class TopUpInput(Input, kw_only=True):
    user: Id
    amount: Positive
    payment_id: Key
    currency: CurrencyCode = DEFAULT_CURRENCY
    provider: Id | None = None
    paid_amount: Count | None = None
    paid_currency: CurrencyCode | None = None


class TopUp(msgspec.Struct):
    id: str
    user: str
    amount: int
    currency: str
    balance: Annotated[int, Meta(description="Just after this top-up.")]
    created_at: datetime
    charged_back: bool
    payment_id: str
    provider: str | None
    paid_amount: int | None
    paid_currency: str | None

    @classmethod
    def of(cls, topup: Transfer) -> "TopUp":
        return cls(
            topup.id,
            topup.user,
            topup.amount,
            topup.currency,
            topup.balance,
            moment(topup.at_ms),
            topup.status is Status.REFUNDED,
            **msgspec.json.decode(topup.details),
        )


class ChargebackInput(Input):
    payment_id: Key
    reason: Reason


class Chargeback(msgspec.Struct):
    id: str
    payment_id: str
    user: str
    amount: int
    currency: str
    balance: Annotated[int, Meta(description="Just after it. Below zero, that is a debt.")]


class MovementInput(Input, kw_only=True):
    user: Id
    amount: Positive
    reason: Reason
    currency: CurrencyCode = DEFAULT_CURRENCY


class StatementEntry(msgspec.Struct):
    id: str
    kind: Kind
    currency: str
    amount: Annotated[int, Meta(description="Negative for what left the wallet.")]
    balance: Annotated[int, Meta(description="After this entry.")]
    room: str | None
    details: dict[str, Any]
    created_at: datetime

    @classmethod
    def of(cls, entry: Transfer) -> "StatementEntry":
        return cls(
            id=entry.id,
            kind=entry.kind,
            currency=entry.currency,
            amount=entry.change,
            balance=entry.balance,
            room=entry.room or None,
            details=entry.facts,
            created_at=moment(entry.at_ms),
        )


async def _wallet_of(user: str) -> Answer:
    return answer(Wallet({DEFAULT_CURRENCY: 0, **await spending.balances(user)}))


class OwnWallet(ApiView):
    @endpoint("get_own_wallet", VIEWER, answers={200: Wallet})
    async def get(self, request: Request) -> Answer:
        """What the viewer can spend now, by currency."""
        return await _wallet_of(self.viewer.id)


class UserWallet(ApiView):
    @endpoint("get_wallet", server(Scope.READ), answers={200: Wallet}, parameters=[path_id("user")])
    async def get(self, request: Request, user: str) -> Answer:
        """What a user can spend now, by currency."""
        return await _wallet_of(checked_id(user, "user"))


class Statement(ApiView):
    @endpoint(
        "get_statement",
        server(Scope.READ),
        answers={200: Page[StatementEntry]},
        query=Paging,
        parameters=[path_id("user")],
    )
    async def get(self, request: Request, user: str) -> Answer:
        """The user's entries in the ledger, newest first. Pending orders are not in it yet."""

        async def fetch(after: str | None, limit: int) -> list[StatementEntry]:
            entries = await orders.statement(checked_id(user, "user"), after, limit)
            return [StatementEntry.of(entry) for entry in entries]

        return answer(await page_of(request, self.query(Paging), fetch))


class TopUps(ApiView):
    @endpoint("top_up", server(Scope.TOPUPS), body=TopUpInput, answers={201: TopUp})
    async def post(self, request: Request) -> Answer:
        """Credit a payment. A `payment_id` is credited once, ever, to one user."""
        receipt = await crediting.top_up(**asdict(self.body(TopUpInput)))
        return created(TopUp.of(receipt.transfer), receipt)


class TopUpDetail(ApiView):
    @endpoint(
        "get_top_up",
        server(Scope.READ),
        answers={200: TopUp},
        parameters=[OpenApiParameter("payment_id", location="path", pattern=KEY_PATTERN)],
    )
    async def get(self, request: Request, payment_id: str) -> Answer:
        """The top-up that credited a payment."""
        topup = await crediting.find_topup(payment_id) if is_key(payment_id) else None
        if topup is None:
            raise not_found("top-up")
        return answer(TopUp.of(topup))


class Chargebacks(ApiView):
    @endpoint(
        "charge_back", server(Scope.CHARGEBACKS), body=ChargebackInput, answers={201: Chargeback}
    )
    async def post(self, request: Request) -> Answer:
        """Take back the coins of a payment that was reversed. A repeat is a replay."""
        asked = self.body(ChargebackInput)
        receipt = await crediting.charge_back(
            asked.payment_id, reason=asked.reason, actor=self.actor
        )
        entry = receipt.transfer
        chargeback = Chargeback(
            entry.id, asked.payment_id, entry.user, entry.amount, entry.currency, entry.balance
        )
        return created(chargeback, receipt)


_MOVEMENT: dict[str, Any] = {
    "body": MovementInput,
    "answers": {201: Charged},
    "parameters": [IDEMPOTENCY_KEY],
}


class Debits(ApiView):
    @endpoint("debit", server(Scope.DEBITS), **_MOVEMENT)
    async def post(self, request: Request) -> Answer:
        """Charge for something other than a gift. The answer is an order."""
        receipt = await spending.debit(
            **asdict(self.body(MovementInput)), key=self.idempotency_key()
        )
        return created(Charged.from_receipt(receipt), receipt)


class Grants(ApiView):
    @endpoint("grant", server(Scope.GRANTS), **_MOVEMENT)
    async def post(self, request: Request) -> Answer:
        """Give free coins."""
        receipt = await crediting.grant(
            **asdict(self.body(MovementInput)), key=self.idempotency_key()
        )
        return created(Charged.from_receipt(receipt), receipt)
