from datetime import datetime
from typing import Any

import msgspec

from gifts.battles.state import BattleState


class GiftData(msgspec.Struct, gc=False):
    """`user` is given for an anonymous gift too: the platform must keep it to itself."""

    order: str
    user: str
    room: str
    currency: str
    amount: int
    # These are null for an order that was voided because its record was damaged.
    to: str | None = None
    gift: str | None = None
    quantity: int | None = None
    share_bps: int | None = None
    anonymous: bool | None = None


class TopUpData(msgspec.Struct, gc=False):
    topup: str
    user: str
    currency: str
    amount: int
    payment_id: str | None


class Event(msgspec.Struct, tag_field="type", gc=False):
    id: str
    timestamp: datetime
    data: Any


class GiftConfirmed(Event, tag="gift.confirmed", gc=False):
    data: GiftData


class GiftRefunded(Event, tag="gift.refunded", gc=False):
    data: GiftData


class GiftVoided(Event, tag="gift.voided", gc=False):
    data: GiftData


class TopUpCredited(Event, tag="topup.credited", gc=False):
    data: TopUpData


class TopUpChargedBack(Event, tag="topup.charged_back", gc=False):
    data: TopUpData


class BattleFinished(Event, tag="battle.finished", gc=False):
    data: BattleState


AnyEvent = (
    GiftConfirmed | GiftRefunded | GiftVoided | TopUpCredited | TopUpChargedBack | BattleFinished
)
