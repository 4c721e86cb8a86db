"""The admin's pages for the catalogue, rooms, switches, API keys and webhooks."""

from gifts.admin import api_keys, catalogue, rooms, switches, webhooks

__all__ = ["api_keys", "catalogue", "rooms", "switches", "webhooks"]
