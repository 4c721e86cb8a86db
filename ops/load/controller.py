"""Enters and leaves the levels of degradation by itself.

`light` takes Redis out of the way, and so helps only a trickle that is slow or failing. It would
make a hot database hotter, so load is always met with `heavy`, which takes load away.
"""

import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from django.conf import settings

from gifts import heat, trail
from gifts.models import Level, Switch
from ops.load import levels
from ops.load.measures import Measures, take_measures
from ops.models import ControllerSettings

LOAD = ("sends_per_s", "backlog", "database_cpu_percent")
SYMPTOMS = ("p99_ms", "error_percent")
# Fewer sends than this say nothing about a percentile.
FEWEST_SENDS_PER_S = 20
# A shard takes no sends between its modes, which is until its backlog is booked.
MOST_BACKLOG_FOR_LIGHT = 5000


class Move(NamedTuple):
    level: Level
    reason: str
    is_urgent: bool = False


class Controller:
    """Its hysteresis is twofold: it leaves at lower figures than it enters, and only in time."""

    def __init__(self) -> None:
        self._wish = (Level.NORMAL, 0)  # at which level, and whether up, down or neither
        self._wished_since_s = 0.0
        self._backlogs: deque[tuple[float, int]] = deque()

    def step(self) -> None:
        heat.spare_hottest(with_grace=levels.current_switchboard().level is Level.HEAVY)
        limits, measures = ControllerSettings.objects.get(), take_measures()
        own = Switch.in_force().filter(kind=Switch.Kind.AUTO_LEVEL).first()
        move = self.decide(
            Level(own.level) if own else Level.NORMAL, measures, limits, time.monotonic()
        )
        if move and move.level is not Level.NORMAL:
            kind = Switch.Kind.AUTO_LEVEL
            levels.set_level(
                Switch(kind=kind, actor=trail.CONTROLLER, level=move.level, reason=move.reason)
            )
        elif move and own:
            levels.lift_level(own.pk, actor=trail.CONTROLLER, reason=move.reason)

    def decide(
        self, level: Level, measures: Measures, limits: ControllerSettings, now_s: float
    ) -> Move | None:
        if not limits.enabled:
            self._wish = (Level.NORMAL, 0)
            return None if level is Level.NORMAL else Move(Level.NORMAL, "the controller is off")
        is_draining = self._is_draining(measures.backlog, now_s, limits.enter_after_s)
        move = _wish_for(level, measures, limits, is_draining=is_draining)
        rise = Level.values.index(move.level) - Level.values.index(level)
        if (wish := (level, (rise > 0) - (rise < 0))) != self._wish:
            self._wish, self._wished_since_s = wish, now_s
        patience_s = limits.enter_after_s if rise > 0 else limits.leave_after_s
        return (
            move
            if rise and (move.is_urgent or now_s - self._wished_since_s >= patience_s)
            else None
        )

    def _is_draining(self, backlog: int, now_s: float, window_s: int) -> bool:
        self._backlogs.append((now_s, backlog))
        while self._backlogs[0][0] < now_s - window_s:
            self._backlogs.popleft()
        return backlog < self._backlogs[0][1]


def _wish_for(
    level: Level, measures: Measures, limits: ControllerSettings, *, is_draining: bool
) -> Move:
    # A backlog that is shrinking needs no help.
    load = [name for name in LOAD if not (name == "backlog" and is_draining)]
    # No level mends a database that is down.
    is_telling = measures.sends_per_s >= FEWEST_SENDS_PER_S and not measures.is_a_shard_down
    symptoms = SYMPTOMS if is_telling else ()
    fits_direct = (
        measures.sends_per_s <= settings.DIRECT_SENDS_PER_S * len(settings.SHARDS)
        and measures.backlog <= MOST_BACKLOG_FOR_LIGHT
    )
    if level is Level.LIGHT and not fits_direct:
        return Move(Level.NORMAL, "more traffic than direct mode takes", is_urgent=True)
    if reason := _over(load, measures, limits, 100):
        return Move(Level.HEAVY, reason)
    if reason := _over(symptoms, measures, limits, 100):
        return Move(Level.LIGHT if level is Level.NORMAL and fits_direct else Level.HEAVY, reason)
    if _over((*LOAD, *symptoms), measures, limits, limits.leave_below_percent):
        return Move(level, "")
    return Move(Level.NORMAL, f"all measures under {limits.leave_below_percent}% of their limits")


def _over(
    names: Sequence[str], measures: Measures, limits: ControllerSettings, percent: int
) -> str:
    """The measures that are over this percentage of their limit, in words."""
    figures = [(name, getattr(measures, name) or 0, getattr(limits, name)) for name in names]
    return ", ".join(
        f"{name} {value:,.0f} > {limit:,}"
        for name, value, limit in figures
        if value * 100 > limit * percent
    )
