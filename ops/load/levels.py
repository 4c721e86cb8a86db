"""Setting the system's level, and passing `light` on to the shards."""

from datetime import timedelta

from asgiref.sync import async_to_sync

from gifts import heat
from gifts.models import Level, Switch
from gifts.switchboard import Switchboard, read_switches
from gifts.switches import lift_switch, set_switch
from ops.reach import ask_shards
from wallet.books.shards import read_state
from wallet.recovery import epochs
from wallet.transfers import now_ms


def current_switchboard() -> Switchboard:
    return Switchboard(read_switches(), now_ms())


def set_level(switch: Switch, *, lasting: timedelta | None = None) -> list[str]:
    """Returns the shards that could not be told. The worker tells them when they return."""
    if switch.level == Level.HEAVY:
        heat.spare_hottest(with_grace=current_switchboard().level is Level.HEAVY)
    set_switch(switch, lasting=lasting)
    return _tell_shards()


def lift_level(switch_id: int, *, actor: str, reason: str) -> list[str]:
    lift_switch(switch_id, actor=actor, reason=reason)
    return _tell_shards()


def _tell_shards() -> list[str]:
    until_ms = current_switchboard().direct_until_ms

    def tell(shard: str) -> None:
        _hold(shard, read_state(shard).direct_until_ms, until_ms)

    return async_to_sync(ask_shards)(tell)[1]


def follow_level(shard: str) -> None:
    """The shard is read first, so a level that is set in between is not undone."""
    seen_until_ms = read_state(shard).direct_until_ms
    _hold(shard, seen_until_ms, current_switchboard().direct_until_ms)


def _hold(shard: str, seen_until_ms: int, until_ms: int) -> None:
    if seen_until_ms != until_ms:
        epochs.hold_direct(shard, until_ms=until_ms, seen_until_ms=seen_until_ms)
