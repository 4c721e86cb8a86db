"""The admin's pages for the catalogue, rooms, switches and API keys."""

from gifts.admin import api_keys, catalogue, rooms, switches

__all__ = ["api_keys", "catalogue", "rooms", "switches"]
