"""What the switches add up to at one moment."""

from collections import defaultdict
from enum import StrEnum

import msgspec

from gifts.models import Level, Policy, Room, SparedRooms, Switch

NEVER_MS = 2**62


class Setting(msgspec.Struct):
    kind: str
    room: str
    level: str
    sends_per_second: int | None
    expires_ms: int


class Switches(msgspec.Struct):
    settings: list[Setting] = []
    spared_rooms: list[str] = []


def read_switches() -> Switches:
    settings = [
        Setting(
            switch.kind,
            switch.room,
            switch.level,
            switch.sends_per_second,
            int(switch.expires_at.timestamp() * 1000) if switch.expires_at else NEVER_MS,
        )
        for switch in Switch.in_force()
    ]
    return Switches(settings, list(SparedRooms.objects.get().until_ms))


class Pause(StrEnum):
    PLATFORM = "platform"
    STAFF = "staff"
    LOAD = "load"


class Switchboard:
    """Each process applies expiry by its own clock, so no server need be up for it."""

    def __init__(self, switches: Switches, now_ms: int) -> None:
        self.switches = switches
        in_force = [setting for setting in switches.settings if setting.expires_ms > now_ms]
        self.valid_until_ms = min((setting.expires_ms for setting in in_force), default=NEVER_MS)
        # By kind, then room. The whole system is the room "".
        self._settings: dict[str, dict[str, Setting]] = defaultdict(dict)
        for setting in in_force:
            self._settings[setting.kind][setting.room] = setting
        self._spared = set(switches.spared_rooms)
        self._paused = self._settings[Switch.Kind.PAUSE]
        self._limits = self._settings[Switch.Kind.LIMIT]
        by_person = self._settings[Switch.Kind.LEVEL].get("")
        ruling = by_person or self._settings[Switch.Kind.AUTO_LEVEL].get("")
        self.level = Level(ruling.level) if ruling else Level.NORMAL
        self.direct_until_ms = ruling.expires_ms if ruling and self.level is Level.LIGHT else 0
        self._is_heavy = self.level is Level.HEAVY

    def has(self, room: Room, kind: Switch.Kind) -> bool:
        return room.id in self._settings.get(kind, ())

    def pause_of(self, room: Room, policy: Policy) -> Pause | None:
        if room.paused:
            return Pause.PLATFORM
        if room.id in self._paused:
            return Pause.STAFF
        return Pause.LOAD if self._is_heavy and not self._spares(room, policy) else None

    def sends_per_second(self, room: Room, policy: Policy) -> int:
        own = self._limits.get(room.id)
        return (own.sends_per_second or 0) if own else policy.sends_per_room_second

    def is_core(self, room: Room) -> bool:
        return room.core or self.has(room, Switch.Kind.CORE)

    def _spares(self, room: Room, policy: Policy) -> bool:
        is_hot = room.id in self._spared or (room.heat or 0) >= policy.spared_heat_from
        return is_hot or self.is_core(room)
