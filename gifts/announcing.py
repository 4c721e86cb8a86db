"""What the room is told of an order."""

import msgspec
from django.utils.crypto import salted_hmac

from gifts.room_log import GiftEvent, Offer, Sender
from wallet.transfers import Transfer, digest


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
    # Leaderboards are built from the ledger, and a top-tier gift may have to be announced from it.
    sender_name: str | None = None


decode_details = msgspec.json.Decoder(GiftDetails).decode


def offer_of(order: Transfer, details: GiftDetails, sender: Sender) -> Offer:
    event = GiftEvent(
        id=order.id,
        lane=details.lane,
        tier=details.tier,
        gift=details.gift,
        price=details.price,
        currency=order.currency,
        quantity=details.quantity,
        sender=sender,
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
    return Offer(order.room, event, combo, order.at_ms)


def _disguised(value: str) -> str:
    return salted_hmac("anonymous gifts", value, algorithm="sha256").hexdigest()[:30]
