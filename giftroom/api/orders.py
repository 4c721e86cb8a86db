"""Sending gifts, and the orders that come of it."""

from datetime import datetime

import msgspec
from rest_framework.request import Request

from giftroom.api.access import VIEWER, server, viewer_or_server
from giftroom.api.answers import Answer, answer, created
from giftroom.api.base import ApiView, not_found
from giftroom.api.paging import Page, Paging, page_of
from giftroom.api.schema import IDEMPOTENCY_KEY, endpoint, path_id
from gifts.api_keys import Scope
from gifts.directory import directory
from gifts.inputs import Id, Input, Reason
from gifts.sending import Charged, SendRequest, send_gift
from gifts.tokens import Viewer
from wallet.days import moment
from wallet.online import crediting, orders
from wallet.refusals import Code, Refusal
from wallet.transfers import Kind, Status, Transfer


class Order(msgspec.Struct, omit_defaults=True):
    """The fields from `room` to `anonymous` belong to a gift, and `reason` to a debit."""

    id: str
    kind: Kind
    status: Status
    user: str
    amount: int
    currency: str
    created_at: datetime
    room: str | None = None
    to: str | None = None
    gift: str | None = None
    quantity: int | None = None
    price: int | None = None
    combo_id: str | None = None
    anonymous: bool | None = None
    reason: str | None = None

    @classmethod
    def of(cls, order: Transfer) -> "Order":
        fields = {
            **order.facts,
            **msgspec.structs.asdict(order),
            "room": order.room or None,
            "created_at": moment(order.at_ms),
        }
        return msgspec.convert(fields, cls)


class OrderQuery(Paging):
    user: Id | None = None


class RefundInput(Input):
    reason: Reason


class Refund(msgspec.Struct):
    id: str
    order: str
    status: Status
    amount: int
    currency: str
    balance: int


class RoomGifts(ApiView):
    @endpoint(
        "send_gift",
        VIEWER,
        body=SendRequest,
        answers={201: Charged},
        parameters=[path_id("room"), IDEMPOTENCY_KEY],
    )
    async def post(self, request: Request, room: str) -> Answer:
        """Charge the viewer once, and play the gift in the room."""
        receipt = await send_gift(self.viewer, room, self.body(SendRequest), self.idempotency_key())
        return created(Charged.from_receipt(receipt), receipt)


class OrderList(ApiView):
    @endpoint(
        "list_orders",
        viewer_or_server(Scope.READ),
        answers={200: Page[Order]},
        query=OrderQuery,
    )
    async def get(self, request: Request) -> Answer:
        """A user's orders, newest first. A server that names no `user` gets all booked orders."""
        asked = self.query(OrderQuery)
        user = asked.user
        if isinstance(self.caller, Viewer):
            if user not in (None, self.caller.id):
                raise Refusal(Code.FORBIDDEN, "A viewer sees only their own orders.", field="user")
            user = self.caller.id

        async def fetch(after: str | None, limit: int) -> list[Order]:
            if user is None:
                found = await orders.latest_orders(after, limit)
            else:
                found = await orders.orders_of(user, after, limit)
            return [Order.of(order) for order in found]

        return answer(await page_of(request, asked, fetch))


class OrderDetail(ApiView):
    @endpoint("get_order", viewer_or_server(Scope.READ), answers={200: Order})
    async def get(self, request: Request, order: str) -> Answer:
        """One order. Another viewer's is not found."""
        found = await orders.find_order(order)
        if found is None or (isinstance(self.caller, Viewer) and found.user != self.caller.id):
            raise not_found("order")
        return answer(Order.of(found))


class OrderRefund(ApiView):
    @endpoint("refund_order", server(Scope.REFUNDS), body=RefundInput, answers={201: Refund})
    async def post(self, request: Request, order: str) -> Answer:
        """Give the coins back and take them from the streamer. A repeat is a replay.

        From 5,000 coins, or what staff have set, it takes the scope `large_refunds` too.
        """
        unlimited = Scope.LARGE_REFUNDS in self.api_key.scopes
        receipt = await crediting.refund_order(
            order,
            reason=self.body(RefundInput).reason,
            actor=self.actor,
            only_below=None if unlimited else directory.policy.large_refund_from,
        )
        refund = receipt.transfer
        return created(
            Refund(
                refund.id, order, Status.REFUNDED, refund.amount, refund.currency, refund.balance
            ),
            receipt,
        )
