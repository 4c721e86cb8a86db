"""The key in an overlay's address. It lets a page watch one room, and do nothing else."""

from contextlib import suppress
from secrets import token_urlsafe
from typing import NamedTuple

from django.db import transaction
from django.utils.http import urlsafe_base64_decode, urlsafe_base64_encode

from gifts.api_keys import digest_of
from gifts.directory import directory
from gifts.models import Revision, Room
from gifts.tokens import unauthenticated

KEY_PREFIX = "gro_"


class Overlay(NamedTuple):
    """Sees what viewers see, and is not counted as one."""

    key_digest: str

    def is_allowed_in(self, room: Room) -> bool:
        return self.key_digest == room.overlay_digest


def issue(room_id: str) -> str:
    """A new address, as a path. The room's earlier one stops working."""
    # The key names its room, in characters that a WebSocket subprotocol allows.
    key = f"{KEY_PREFIX}{token_urlsafe(32)}.{urlsafe_base64_encode(room_id.encode())}"
    _store(room_id, digest_of(key))
    # A browser keeps the fragment to itself, so the key stays out of access logs.
    return f"/overlay/{room_id}#{key}"


def revoke(room_id: str) -> None:
    _store(room_id, "")


def _store(room_id: str, key_digest: str) -> None:
    with transaction.atomic():
        Revision.lock()
        room = Room.objects.get(id=room_id)
        room.overlay_digest = key_digest
        room.save()


async def overlay_from(key: str) -> Overlay:
    room_id = ""
    with suppress(ValueError):
        room_id = urlsafe_base64_decode(key.partition(".")[2]).decode()
    overlay = Overlay(digest_of(key))
    if not await _is_current(overlay, room_id):
        await directory.refresh()  # another process may have issued it a moment ago
        if not await _is_current(overlay, room_id):
            raise unauthenticated("This overlay address is unknown or revoked.")
    return overlay


async def _is_current(overlay: Overlay, room_id: str) -> bool:
    room = await directory.room(room_id)
    return room is not None and overlay.is_allowed_in(room)
