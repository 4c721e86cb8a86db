"""Reads what has changed in the control database, and keeps a spare copy on the bus."""

from collections.abc import Collection
from typing import Any

import msgspec
from django.core.cache import cache
from django.db.models import Q

from gifts.models import (
    ApiKey,
    Currency,
    Gift,
    Policy,
    Revised,
    Revision,
    Room,
    SparedRooms,
    Switch,
)
from gifts.switchboard import Switches, read_switches
from wallet.outages import Outage

NOTHING_YET = -1

Row = dict[str, Any]


class Catalogue(msgspec.Struct):
    """Small enough to be read whole whenever any of it changes."""

    gifts: list[Row]
    currencies: list[Row]
    policy: Row


class Changes(msgspec.Struct):
    revision: int
    rooms: list[Row] = []
    catalogue: Catalogue | None = None
    switches: Switches | None = None
    api_keys: list[Row] | None = None


def since(revision: int, wanted_rooms: Collection[str]) -> Changes:
    changes = Changes(Revision.objects.get().number)
    afresh = revision == NOTHING_YET or changes.revision < revision

    def touched(*models: type[Revised]) -> bool:
        return afresh or (
            changes.revision > revision
            and any(m._default_manager.filter(revision__gt=revision).exists() for m in models)
        )

    rooms = Q(id__in=wanted_rooms)
    if not afresh and changes.revision > revision:
        rooms |= Q(revision__gt=revision)
    changes.rooms = [dict(row) for row in Room.objects.filter(rooms).values()]
    spare: dict[str, Any] = {f"room:{room['id']}": room for room in changes.rooms}
    if touched(Gift, Currency, Policy):
        spare["catalogue"] = {
            "gifts": list(Gift.objects.order_by("price", "id").values()),
            "currencies": list(Currency.objects.values()),
            "policy": Policy.objects.values().get(),
        }
        changes.catalogue = Catalogue(**spare["catalogue"])
    if touched(Switch, SparedRooms):
        changes.switches = read_switches()
        spare["switches"] = msgspec.to_builtins(changes.switches)
    if touched(ApiKey):
        changes.api_keys = [dict(row) for row in ApiKey.objects.filter(revoked=False).values()]
    if spare:
        cache.set_many(spare)
    return changes


def spare_room(room_id: str) -> tuple[Row, Catalogue, Switches]:
    """For a process that meets a room while the control database is down."""
    keys = (f"room:{room_id}", "catalogue", "switches")
    spare = cache.get_many(keys) or {}
    if len(spare) < len(keys):
        raise Outage("The control database is out of reach, and the bus has no copy.")
    room, catalogue, switches = map(spare.__getitem__, keys)
    return room, Catalogue(**catalogue), msgspec.convert(switches, Switches)
