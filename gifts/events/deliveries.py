"""The delivery log, which is also the queue. A source has one batch on its way to a webhook."""

from collections.abc import Mapping
from typing import Any

from django.db import IntegrityError, transaction

from gifts.events.sources import Reading, all_sources
from gifts.inputs import invalid
from gifts.models import Delivery, Revision, Webhook, WebhookCursor
from wallet.books.feed import Position
from wallet.transfers import HOUR_MS, new_serial, now_ms

Status = Delivery.Status

MOST_WEBHOOKS = 20
LEASE_MS = 20_000
RETRY_AFTER_S = (1, 5, 15, 60, 300, 900)
KEPT_MS = 7 * 24 * HOUR_MS


@transaction.atomic
def save_webhook(webhook_id: str, fields: Mapping[str, Any]) -> tuple[Webhook, bool]:
    Revision.lock()
    if Webhook.objects.exclude(id=webhook_id).count() >= MOST_WEBHOOKS:
        raise invalid(f"There may be {MOST_WEBHOOKS} webhooks.", "webhook")
    return Webhook.objects.update_or_create(id=webhook_id, defaults=fields)


def next_for(webhook: Webhook, source: str) -> Delivery | Position | None:
    """A delivery that is due, now leased to the caller; else where to read on; else wait."""
    # Read first: a batch that another worker begins meanwhile then moves it, and `begin` notices.
    try:
        position = _position_of(webhook, source)
    except IntegrityError:
        return None  # the webhook has just been deleted
    pending = webhook.deliveries.filter(source=source, status=Status.PENDING)
    if delivery := pending.order_by("id").first():
        due = pending.filter(id=delivery.id, due_ms__lte=now_ms())
        return (
            delivery
            if delivery.due_ms <= now_ms() and due.update(due_ms=now_ms() + LEASE_MS)
            else None
        )
    return position


def marks_of(webhook: Webhook) -> dict[str, tuple[int, int] | None]:
    """By source: where its cursor stands, or None while a delivery is on its way."""
    cursors = webhook.cursors.values_list("source", "seq", "booked_ms")
    pending = webhook.deliveries.filter(status=Status.PENDING).values_list("source", flat=True)
    return {source: (seq, ms) for source, seq, ms in cursors} | dict.fromkeys(pending)


def _position_of(webhook: Webhook, source: str) -> Position:
    start = {"seq": 0, "booked_ms": webhook.created_ms}
    cursor, _ = WebhookCursor.objects.get_or_create(webhook=webhook, source=source, defaults=start)
    return Position(cursor.seq, cursor.booked_ms)


@transaction.atomic
def begin(webhook: Webhook, source: str, position: Position, reading: Reading) -> Delivery | None:
    """Move the cursor past a reading. None if it has no events, or another worker took them."""
    cursor = WebhookCursor.objects.filter(webhook=webhook, source=source, **position._asdict())
    if not cursor.update(**reading.end._asdict()) or not reading.events:
        return None
    return Delivery.objects.create(
        id=new_serial(),
        webhook=webhook,
        source=source,
        after_seq=position.seq,
        after_ms=position.booked_ms,
        span=reading.span,
        types=webhook.types,
        events=len(reading.events),
        due_ms=now_ms() + LEASE_MS,
    )


@transaction.atomic
def split(delivery: Delivery) -> None:
    """For a batch larger than its webhook now takes: its events go again, in smaller ones."""
    cursor = WebhookCursor.objects.filter(webhook=delivery.webhook_id, source=delivery.source)
    cursor.filter(booked_ms__gte=delivery.after_ms).update(
        seq=delivery.after_seq, booked_ms=delivery.after_ms
    )
    skip(delivery.webhook_id, delivery.id)


def note_attempt(delivery: Delivery, outcome: str, *, is_delivered: bool) -> None:
    wait_s = RETRY_AFTER_S[min(delivery.attempts, len(RETRY_AFTER_S) - 1)]
    Delivery.objects.filter(id=delivery.id, status=Status.PENDING).update(
        status=Status.DELIVERED if is_delivered else Status.PENDING,
        attempts=delivery.attempts + 1,
        due_ms=now_ms() + 1000 * wait_s,
        outcome=outcome[:300],
    )


def replay(webhook_id: str, delivery_id: str) -> bool:
    """Send it again, under the same id. One that is waiting for its next try gets it now."""
    delivery = Delivery.objects.filter(webhook=webhook_id, id=delivery_id)
    return bool(delivery.update(status=Status.PENDING, due_ms=0))


def skip(webhook_id: str, delivery_id: str) -> None:
    """For a batch that the receiver will never take, and that holds up those behind it."""
    waiting = Delivery.objects.filter(webhook=webhook_id, id=delivery_id, status=Status.PENDING)
    waiting.update(status=Status.SKIPPED)


@transaction.atomic
def replay_since(webhook: Webhook, since_ms: int) -> None:
    """A cursor that is further back stays where it is, so that no event is passed over."""
    for source in all_sources():
        _position_of(webhook, source)
    webhook.cursors.filter(booked_ms__gte=since_ms).update(seq=0, booked_ms=since_ms)


def prune() -> bool:
    """Says whether there is more to delete."""
    old = Delivery.objects.filter(id__lt=f"{now_ms() - KEPT_MS:011x}").exclude(
        status=Status.PENDING
    )
    ids = list(old.values_list("id", flat=True)[:1000])
    Delivery.objects.filter(id__in=ids).delete()
    return bool(ids)
