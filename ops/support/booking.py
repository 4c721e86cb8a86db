"""Carries corrections out, a transaction at a time.

The row is the queue. A step commits on the shard and is then ticked off here, so any number of
workers may take it, and any may die in between: the ledger takes each entry once.
"""

import logging
from collections import Counter

from ops.models import Correction, RefundPart
from wallet.books.bulk import Probe
from wallet.books.rows import as_transfers
from wallet.books.shards import read_state
from wallet.models import Entry
from wallet.online.spending import receipt_from
from wallet.outages import is_outage
from wallet.recovery import outbox
from wallet.transfers import Transfer, adjustment, chargeback_of, refund_of

logger = logging.getLogger(__name__)

Status = Correction.Status

_RUNNING = Correction.objects.filter(status=Status.RUNNING)
is_any_running = Probe(_RUNNING)


def book_next_steps(shard: str) -> bool:
    """A step of each of the shard's corrections, so a long one holds up no other."""
    if not is_any_running():
        return False
    buckets = set(read_state(shard).buckets)
    own = [correction for correction in _RUNNING.order_by("pk") if correction.bucket in buckets]
    for correction in own:
        try:
            _step(shard, correction)
        except Exception as error:
            if is_outage(error):
                raise
            logger.error("A correction failed: %r", error, extra={"correction": correction.pk})
            _end(correction, Status.FAILED, str(error)[:500])
    return bool(own)


def _step(shard: str, correction: Correction) -> None:
    if correction.kind == Correction.Kind.ADJUSTMENT:
        [(currency, change)] = correction.amounts.items()
        details = _details_of(correction)
        _book(
            shard, [adjustment(correction.entry_id, correction.user, currency, change, **details)]
        )
    elif correction.kind == Correction.Kind.CHARGEBACK:
        [topup] = as_transfers(Entry.objects.using(shard).filter(id=correction.entry_id))
        _book(shard, [chargeback_of(topup, **_details_of(correction))])
    elif part := correction.parts.filter(refunded=None).order_by("pk").first():
        _refund(shard, correction, part)
    if not correction.parts.filter(refunded=None).exists():
        _end(correction, Status.DONE)


def _refund(shard: str, correction: Correction, part: RefundPart) -> None:
    # A ledger that was restored since the preview may lack an order, or have it as voided.
    orders = as_transfers(Entry.objects.using(shard).filter(id__in=part.order_ids, voided=False))
    if len(orders) != part.size:
        raise LookupError("Some of these orders are no longer in the ledger.")
    details = _details_of(correction)
    booked = _book(shard, [refund_of(order, **details) for order in orders])
    own = [refund for refund in booked if refund.facts.get("correction") == correction.pk]
    amounts: Counter[str] = Counter()
    for refund in own:
        amounts[refund.currency] += refund.amount
    part.refunded, part.amounts = len(own), amounts
    part.save(update_fields=["refunded", "amounts"])


def _details_of(correction: Correction) -> dict[str, object]:
    details = {
        "reason": correction.reason,
        "actor": f"staff:{correction.asked_by.username}",
        "correction": correction.pk,
    }
    approver = correction.decided_by
    return {**details, "approver": f"staff:{approver.username}"} if approver else details


def _book(shard: str, transfers: list[Transfer]) -> list[Transfer]:
    outcomes = outbox.book_credits(shard, transfers)
    outbox.deliver_credits(shard, outcomes)
    return [receipt_from(outcome).transfer for outcome in outcomes]


def _end(correction: Correction, status: Status, note: str = "") -> None:
    Correction.objects.filter(pk=correction.pk, status=Status.RUNNING).update(
        status=status, note=note
    )
