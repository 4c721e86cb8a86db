"""Sending a gift: the one operation behind the REST call and the socket."""

import time

import msgspec

from gifts import metrics, room_log
from gifts.announcing import GiftDetails, decode_details, offer_of
from gifts.directory import directory
from gifts.inputs import Count, Id, Input, Positive, invalid
from gifts.models import Gift, Room
from gifts.room_limit import room_limit
from gifts.room_log import Sender
from gifts.switchboard import Pause, Switchboard
from gifts.tokens import Viewer
from wallet import refusals
from wallet.books.direct import Spend
from wallet.online.spending import spend
from wallet.refusals import Code, Refusal
from wallet.transfers import (
    MAX_AMOUNT,
    STREAMER,
    Kind,
    Receipt,
    Status,
    Transfer,
    digest,
    new_transfer,
)


class SendRequest(Input, kw_only=True):
    gift: Id
    quantity: Positive
    combo_id: Id | None = None
    expected_price: Count | None = None
    anonymous: bool = False
    to: Id | None = None


class Charged(msgspec.Struct, gc=False):
    id: str
    status: Status
    amount: int
    balance: int

    @classmethod
    def from_receipt(cls, receipt: Receipt) -> "Charged":
        transfer = receipt.transfer
        return cls(transfer.id, receipt.status, transfer.amount, transfer.balance)


async def send_gift(viewer: Viewer, room_id: str, request: SendRequest, key: str) -> Receipt:
    started, outcome = time.perf_counter(), Code.OUTCOME_UNKNOWN.value
    try:
        receipt = await _send(viewer, room_id, request, key)
        outcome = "replayed" if receipt.replayed else "accepted"
        metrics.sends_by_room[room_id] += 1
    except Refusal as refusal:
        outcome = refusal.code.value
        raise
    finally:
        metrics.observe_send(outcome, time.perf_counter() - started)
    return receipt


async def _send(viewer: Viewer, room_id: str, request: SendRequest, key: str) -> Receipt:
    if viewer.watch_only:
        raise Refusal(Code.FORBIDDEN, "This token may only watch.")
    room = await directory.room(room_id)
    if room is None:
        raise Refusal(Code.NOT_FOUND, "There is no such room.", field="room")
    gift = await directory.gift(request.gift)
    if gift is None:
        raise Refusal(Code.NOT_FOUND, "There is no such gift.", field="gift")
    details = _details(viewer, room, gift, request)
    order = new_transfer(
        Kind.GIFT,
        user=viewer.id,
        currency=gift.currency,
        amount=min(gift.price * request.quantity, MAX_AMOUNT),
        account=STREAMER + details.to,
        room=room.id,
        key=key,
        content=_content(room, request),
        details=details,
    )
    switchboard = directory.switchboard
    receipt = await _charge(order, room, switchboard, _objection(room, switchboard, gift, request))
    if receipt.status is not Status.VOIDED:
        # A replay is offered too: the first attempt may have been charged and never heard of it.
        details = decode_details(receipt.transfer.details) if receipt.replayed else details
        sender = Sender(viewer.id, viewer.name, viewer.avatar)
        room_log.writer.offer(offer_of(receipt.transfer, details, sender))
    return receipt


async def _charge(
    order: Transfer, room: Room, switchboard: Switchboard, objection: Refusal | None
) -> Receipt:
    """Even a send that is to be refused goes to the wallet, since it may be a repeat."""
    policy = directory.policy
    lease = None
    if objection is None:
        lease = await room_limit.admit(room.id, switchboard.sends_per_second(room, policy))
        if lease is None:
            objection = refusals.rate_limited("This room is taking all the gifts that it can.")
    try:
        receipt = await spend(Spend(order, policy.sends_per_user_minute, objection))
    except Refusal:
        if lease:
            lease.give_back()
        raise
    if lease and receipt.replayed:
        lease.give_back()
    return receipt


def _objection(
    room: Room, switchboard: Switchboard, gift: Gift, request: SendRequest
) -> Refusal | None:
    if not gift.active:
        return Refusal(Code.NOT_FOUND, "This gift is no longer on sale.", field="gift")
    if request.to and request.to != room.streamer and request.to not in room.cohosts:
        return invalid("`to` must be the streamer or a co-host of this room.", "to")
    if pause := switchboard.pause_of(room, directory.policy):
        why = " while the service is very busy" if pause is Pause.LOAD else ""
        return Refusal(Code.ROOM_PAUSED, f"Gifting is paused in this room{why}.")
    if request.expected_price is not None and request.expected_price != gift.price:
        detail = f"The price is now {gift.price}."
        return Refusal(Code.PRICE_CHANGED, detail, field="expected_price")
    if gift.price * request.quantity > directory.policy.most_per_send:
        detail = f"One send may cost at most {directory.policy.most_per_send}."
        return Refusal(Code.AMOUNT_TOO_LARGE, detail, field="quantity")
    return None


def _content(room: Room, request: SendRequest) -> str:
    """What was asked, not what it costs, so that a repeat outlives a change of price."""
    return digest(
        room.id, request.gift, request.quantity, request.combo_id, request.expected_price,
        request.anonymous, request.to,
    )  # fmt: skip


def _details(viewer: Viewer, room: Room, gift: Gift, request: SendRequest) -> GiftDetails:
    to = request.to or room.streamer
    return GiftDetails(
        gift=gift.id,
        quantity=request.quantity,
        price=gift.price,
        lane=gift.lane,
        tier=directory.currency(gift.currency).tier_of(gift.price),
        to=to,
        share_bps=directory.share_bps(to, gift.currency),
        combo_id=request.combo_id,
        anonymous=request.anonymous,
        sender_name=None if request.anonymous or viewer.name == viewer.id else viewer.name,
    )
