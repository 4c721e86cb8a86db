"""The control database: what can be sent, where, by whom, and who is told and paid."""

from gifts.models.base import Revised, Revision, id_field, text_field
from gifts.models.battles import Battle, BattleTally
from gifts.models.callers import ApiKey, StaffAction
from gifts.models.catalogue import Asset, Currency, Gift, Lane, Policy, known_currencies
from gifts.models.rooms import Level, Room, SparedRooms, Switch
from gifts.models.streamers import Payout, Streamer
from gifts.models.webhooks import Delivery, EventType, Webhook, WebhookCursor

__all__ = [
    "ApiKey",
    "Asset",
    "Battle",
    "BattleTally",
    "Currency",
    "Delivery",
    "EventType",
    "Gift",
    "Lane",
    "Level",
    "Payout",
    "Policy",
    "Revised",
    "Revision",
    "Room",
    "SparedRooms",
    "StaffAction",
    "Streamer",
    "Switch",
    "Webhook",
    "WebhookCursor",
    "id_field",
    "known_currencies",
    "text_field",
]
