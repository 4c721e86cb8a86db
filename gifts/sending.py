"""Sending a gift: the one operation behind the REST call and the socket."""

import time

import msgspec
from django.utils.crypto import salted_hmac

from gifts import metrics, room_log
from gifts.directory import directory
from gifts.inputs import Count, Id, Input, Positive, invalid
from gifts.models import Gift, Room
from gifts.room_limit import room_limit
from gifts.room_log import GiftEvent, Sender
from gifts.tokens import Viewer
from wallet import refusals
from wallet.books.direct import Spend
from wallet.online.spending import spend
from wallet.refusals import Code, Refusal
from wallet.transfers import MAX_AMOUNT, Kind, Receipt, Status, Transfer, digest, new_transfer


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


class GiftDetails(msgspec.Struct, omit_defaults=True, gc=False):
    """Stored with the order in the ledger, so new fields need a default."""

    gift: str
    quantity: int
    price: int
    lane: str
    tier: str
    to: str
    share_bps: int
    combo_id: str | None = None
    anonymous: bool = False


async def send_gift(viewer: Viewer, room_id: str, request: SendRequest, key: str) -> Receipt:
    started, outcome = time.perf_counter(), Code.OUTCOME_UNKNOWN.value
    try:
        receipt = await _send(viewer, room_id, request, key)
        outcome = "replayed" if receipt.replayed else "accepted"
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
    details = _details(room, gift, request)
    order = new_transfer(
        Kind.GIFT,
        user=viewer.id,
        currency=gift.currency,
        amount=min(gift.price * request.quantity, MAX_AMOUNT),
        account=f"streamer:{details.to}",
        room=room.id,
        key=key,
        content=_content(room, request),
        details=details,
    )
    receipt = await _charge(order, room, _objection(room, gift, request))
    if not receipt.replayed:
        _announce(receipt.transfer, details, viewer)
    elif receipt.status is not Status.VOIDED:
        # The first attempt may have been charged and never heard of it.
        first_details = msgspec.json.decode(receipt.transfer.details, type=GiftDetails)
        _announce(receipt.transfer, first_details, viewer)
    return receipt


async def _charge(order: Transfer, room: Room, objection: Refusal | None) -> Receipt:
    """Even a send that is to be refused goes to the wallet, since it may be a repeat."""
    policy = directory.policy
    lease = None
    if objection is None:
        own_limit = room.sends_per_second
        limit = policy.sends_per_room_second if own_limit is None else own_limit
        lease = await room_limit.admit(room.id, limit)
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


def _objection(room: Room, gift: Gift, request: SendRequest) -> Refusal | None:
    if not gift.active:
        return Refusal(Code.NOT_FOUND, "This gift is no longer on sale.", field="gift")
    if request.to and request.to != room.streamer and request.to not in room.cohosts:
        return invalid("`to` must be the streamer or a co-host of this room.", "to")
    if room.paused or room.paused_by_staff:
        return Refusal(Code.ROOM_PAUSED, "Gifting is paused in this room.")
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


def _details(room: Room, gift: Gift, request: SendRequest) -> GiftDetails:
    currency = directory.currency(gift.currency)
    return GiftDetails(
        gift=gift.id,
        quantity=request.quantity,
        price=gift.price,
        lane=gift.lane,
        tier=currency.tier_of(gift.price),
        to=request.to or room.streamer,
        share_bps=currency.share_bps,
        combo_id=request.combo_id,
        anonymous=request.anonymous,
    )


def _announce(order: Transfer, details: GiftDetails, viewer: Viewer) -> None:
    event = GiftEvent(
        id=order.id,
        lane=details.lane,
        tier=details.tier,
        gift=details.gift,
        price=details.price,
        currency=order.currency,
        quantity=details.quantity,
        sender=Sender(viewer.id, viewer.name, viewer.avatar),
        to=details.to,
        combo_id=details.combo_id,
    )
    combo = ""
    if details.combo_id:
        # An anonymous run is counted apart, or its count would point at the named one.
        combo = digest(
            order.room, order.user, details.gift, details.to, details.combo_id, details.anonymous
        )
    if details.anonymous:
        # An order's id carries its sender's bucket, and the sender chose the combo's.
        event.id, event.sender = _disguised(order.id), None
        event.combo_id = _disguised(combo) if combo else None
    room_log.writer.offer(order.room, event, combo=combo, at_ms=order.at_ms)


def _disguised(value: str) -> str:
    return salted_hmac("anonymous gifts", value, algorithm="sha256").hexdigest()[:30]
