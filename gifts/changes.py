"""Reads what has changed in the control database, and keeps a spare copy on the bus."""

from collections.abc import Collection
from typing import Any

import msgspec
from django.core.cache import cache
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Q

from gifts.models import (
    ApiKey,
    Currency,
    Gift,
    Policy,
    Revised,
    Room,
    SparedRooms,
    Streamer,
    Switch,
)
from gifts.switchboard import Switches, read_switches
from wallet.books import bulk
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
    shares: dict[str, dict[str, int]] = {}  # by streamer, then currency
    catalogue: Catalogue | None = None
    switches: Switches | None = None
    api_keys: list[Row] | None = None


def since(revision: int, wanted_rooms: Collection[str]) -> Changes:
    [(latest,)] = bulk.select(DEFAULT_DB_ALIAS, "SELECT number FROM gifts_revision")
    changes = Changes(latest)
    if latest == revision and not wanted_rooms:
        return changes
    afresh = revision == NOTHING_YET or changes.revision < revision

    def touched(*models: type[Revised]) -> bool:
        return afresh or (
            changes.revision > revision
            and any(m._default_manager.filter(revision__gt=revision).exists() for m in models)
        )

    changed = Q(revision__gt=revision) if not afresh and changes.revision > revision else Q()
    changes.rooms = [
        dict(row) for row in Room.objects.filter(Q(id__in=wanted_rooms) | changed).values()
    ]
    hosts = [host for room in changes.rooms for host in _hosts_of(room)]
    changes.shares = dict(
        Streamer.objects.filter(Q(id__in=hosts) | changed).values_list("id", "shares")
    )
    spare: dict[str, Any] = {f"room:{room['id']}": room for room in changes.rooms}
    spare |= {f"shares:{host}": changes.shares.get(host, {}) for host in (*hosts, *changes.shares)}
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


def _hosts_of(room: Row) -> list[str]:
    return [room["streamer"], *room["cohosts"]]


def spare_for(room_id: str) -> Changes:
    """For a process that meets a room while the control database is down."""
    room, catalogue, switches = _spares(f"room:{room_id}", "catalogue", "switches")
    hosts = _hosts_of(room)
    shares = dict(zip(hosts, _spares(*(f"shares:{host}" for host in hosts)), strict=True))
    return Changes(
        NOTHING_YET, [room], shares, Catalogue(**catalogue), msgspec.convert(switches, Switches)
    )


def _spares(*keys: str) -> list[Any]:
    found = cache.get_many(keys) or {}
    if found.keys() != set(keys):
        raise Outage("The control database is out of reach, and the bus has no copy.")
    return [found[key] for key in keys]
