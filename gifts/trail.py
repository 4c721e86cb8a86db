"""The audit trail: who did what to whom, and why."""

import getpass
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from gifts.models import StaffAction

logger = logging.getLogger(__name__)

# No username can hold a bracket, so nobody can pass for these.
CONTROLLER = "(controller)"


def shell_user() -> str:
    return f"(shell) {getpass.getuser()}"


class Action(models.TextChoices):
    ADD = "add", _("Added")
    CHANGE = "change", _("Changed")
    DELETE = "delete", _("Deleted")
    ASK_REFUND = "ask_refund", _("Asked for a refund")
    ASK_ADJUSTMENT = "ask_adjustment", _("Asked for an adjustment")
    ASK_CHARGEBACK = "ask_chargeback", _("Asked for a chargeback")
    APPROVE = "approve", _("Approved")
    REJECT = "reject", _("Rejected")
    FREEZE = "freeze", _("Froze the wallet")
    UNFREEZE = "unfreeze", _("Unfroze the wallet")
    SET_LIMITS = "set_limits", _("Set spending limits")
    PAY_OUT = "pay_out", _("Recorded a payout")
    IMPORT = "import", _("Imported balances")
    END_BATTLE = "end_battle", _("Ended a battle")
    REPLAY = "replay", _("Replayed events")
    SKIP = "skip", _("Skipped a delivery")
    REBUILD = "rebuild", _("Rebuilt the leaderboards")
    SET_SWITCH = "set_switch", _("Set a switch")
    LIFT_SWITCH = "lift_switch", _("Lifted a switch")
    STEER_SHARD = "steer_shard", _("Changed a shard's mode")
    RETRY_LETTER = "retry_letter", _("Retried a dead letter")
    VOID_LETTER = "void_letter", _("Voided a dead letter")
    ISSUE_OVERLAY = "issue_overlay", _("Made an overlay address")
    REVOKE_OVERLAY = "revoke_overlay", _("Revoked an overlay address")
    RECONCILE = "reconcile", _("Started a reconciliation")
    EXPORT = "export", _("Exported")
    SIGN_IN = "sign_in", _("Signed in")
    CHANGE_PASSWORD = "change_password", _("Changed a password")
    ENROL = "enrol", _("Set up a second factor")
    RESET_SIGN_IN = "reset_sign_in", _("Reset a second factor")
    FAILED = "failed", _("Got no confirmation of the action")


def record(actor: str, action: Action, subject: str, reason: str = "", **details: object) -> None:
    """Call it inside the change's transaction. A subject reads like `user:alice`."""
    StaffAction.objects.create(
        actor=actor, action=action, subject=subject[:200], reason=reason[:500], details=details
    )
    fields = {"actor": actor, "action": action.value, "subject": subject}
    if order := details.get("order"):
        fields["order"] = str(order)
    transaction.on_commit(partial(logger.info, "Staff action", extra=fields))


@contextmanager
def recorded(
    actor: str, action: Action, subject: str, reason: str = "", **details: object
) -> Iterator[None]:
    """For a change on a shard, which cannot commit with its line. So the line commits first."""
    record(actor, action, subject, reason, **details)
    try:
        yield
    except Exception:
        record(actor, Action.FAILED, subject, attempted=action.value)
        raise
