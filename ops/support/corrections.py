"""Asking for a refund or an adjustment, and deciding on it. `booking` then moves the coins."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from gifts import trail
from gifts.models import Policy, Revision
from gifts.trail import Action
from ops.models import Correction, RefundPart
from ops.support.selection import Selection
from wallet.transfers import Transfer, bucket_of, new_id, now_ms

Kind = Correction.Kind
Status = Correction.Status

PART_SIZE = 500
UNAPPROVED_WINDOW = timedelta(hours=24)


def needs_approval(user: str, amounts: Mapping[str, int]) -> bool:
    """The user's unapproved refunds of the last day count too, so splitting one gains nothing."""
    earlier = Correction.objects.filter(
        user=user, decided_by=None, asked_at__gt=timezone.now() - UNAPPROVED_WINDOW
    ).exclude(status=Status.WAITING)
    together = (amounts, *earlier.values_list("amounts", flat=True))
    return sum(sum(each.values()) for each in together) >= Policy.objects.get().large_refund_from


class Request(NamedTuple):
    form_id: UUID
    staff: User
    reason: str

    def earlier(self) -> Correction | None:
        """What this very form asked for, if it has been sent before."""
        return Correction.objects.filter(form_id=self.form_id).first()


def ask_for_refund(request: Request, selection: Selection) -> Correction:
    ids, user = selection.order_ids, selection.user
    with transaction.atomic():
        Revision.lock()
        if earlier := request.earlier():
            return earlier
        status = Status.WAITING if needs_approval(user, selection.amounts) else Status.RUNNING
        refund = _create(
            request, Kind.REFUND, user, selection.amounts, status=status, orders=len(ids)
        )
        parts = [ids[start : start + PART_SIZE] for start in range(0, len(ids), PART_SIZE)]
        RefundPart.objects.bulk_create(
            RefundPart(correction=refund, order_ids=part, size=len(part)) for part in parts
        )
        which = {"order": ids[0]} if len(ids) == 1 else {"orders": len(ids)}
        _record(request.staff, Action.ASK_REFUND, refund, request.reason, **which)
    return refund


def ask_for_adjustment(request: Request, user: str, currency: str, change: int) -> Correction:
    return _ask_for_entry(
        request, Kind.ADJUSTMENT, user, {currency: change}, new_id(user, now_ms())
    )


def ask_for_chargeback(request: Request, topup: Transfer) -> Correction:
    return _ask_for_entry(
        request, Kind.CHARGEBACK, topup.user, {topup.currency: -topup.amount}, topup.id
    )


@transaction.atomic
def _ask_for_entry(
    request: Request, kind: Kind, user: str, amounts: Mapping[str, int], entry_id: str
) -> Correction:
    Revision.lock()
    if earlier := request.earlier():
        return earlier
    correction = _create(request, kind, user, amounts, status=Status.WAITING, entry_id=entry_id)
    _record(request.staff, Action(f"ask_{kind}"), correction, request.reason)
    return correction


def approve(correction: Correction, staff: User) -> bool:
    """False if somebody decided first. A constraint refuses the person who asked."""
    return _decide(correction, staff, Status.RUNNING, Action.APPROVE, "")


def reject(correction: Correction, staff: User, reason: str) -> bool:
    return _decide(correction, staff, Status.REJECTED, Action.REJECT, reason)


@transaction.atomic
def _decide(correction: Correction, staff: User, status: Status, action: Action, note: str) -> bool:
    waiting = Correction.objects.filter(pk=correction.pk, status=Status.WAITING)
    decided = waiting.update(status=status, decided_by=staff, decided_at=timezone.now(), note=note)
    if decided:
        _record(staff, action, correction, note)
    return bool(decided)


def _create(
    request: Request, kind: Kind, user: str, amounts: Mapping[str, int], **fields: object
) -> Correction:
    return Correction.objects.create(
        form_id=request.form_id,
        asked_by=request.staff,
        reason=request.reason,
        kind=kind,
        user=user,
        bucket=bucket_of(user),
        amounts=amounts,
        **fields,
    )


def _record(
    staff: User, action: Action, correction: Correction, reason: str, **more: object
) -> None:
    facts = {correction.kind: correction.pk, "amounts": correction.amounts, **more}
    trail.record(staff.username, action, f"user:{correction.user}", reason, **facts)
