"""Sets and lifts switches. Every process polls for them, so none depends on Redis."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from gifts import trail
from gifts.models import Revision, Switch
from gifts.trail import Action


def set_switch(switch: Switch, *, lasting: timedelta | None = None) -> None:
    """It takes the place of the room's, or the system's, earlier one of its kind."""
    with transaction.atomic():
        Revision.lock()
        Switch.in_force().filter(kind=switch.kind, room=switch.room).update(lifted_by=switch.actor)
        switch.expires_at = timezone.now() + lasting if lasting else None
        switch.save()
        _record(switch.actor, Action.SET_SWITCH, switch, switch.reason)


def lift_switch(switch_id: int, *, actor: str, reason: str) -> bool:
    """False if it had ended already. By id, so that a stale page cannot lift a newer one."""
    with transaction.atomic():
        Revision.lock()
        switch = Switch.in_force().filter(pk=switch_id).first()
        if switch:
            switch.lifted_by = actor
            switch.save()
            _record(actor, Action.LIFT_SWITCH, switch, reason)
    return switch is not None


def _record(actor: str, action: Action, switch: Switch, reason: str) -> None:
    facts = {
        "switch": switch.kind,
        "level": switch.level,
        "sends_per_second": switch.sends_per_second,
        "expires_at": switch.expires_at,
    }
    subject = f"room:{switch.room}" if switch.room else "system"
    given = {name: value for name, value in facts.items() if value not in ("", None)}
    trail.record(actor, action, subject, reason, **given)
