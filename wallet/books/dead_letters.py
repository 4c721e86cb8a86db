"""Journal records that fail by themselves are set aside, so that those behind them go on."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from msgspec.structs import replace

from wallet.books import ledger
from wallet.books.keys import has_dead_letters
from wallet.books.shards import locked
from wallet.books.wallets import read_totals
from wallet.models import DeadLetter, Entry, OutboxItem, ShardState, Wallet
from wallet.outages import is_outage
from wallet.transfers import Status, Totals, Transfer, decode_record, digest, encode_record

logger = logging.getLogger(__name__)

RETRY_AFTER_S = (1, 10, 60)

# Takes the shard's lock, and raises Fenced if the caller may no longer book.
Lock = Callable[[], AbstractContextManager[ShardState]]


def book_or_set_aside(lock: Lock, orders: Sequence[Transfer]) -> None:
    """Book journaled orders, halving a batch that fails until the culprit stands alone."""
    try:
        with lock() as state:
            ledger.apply(state, orders)
    except Exception as error:
        if is_outage(error) or not orders:
            raise
        if len(orders) == 1:
            _set_aside(lock, orders[0], error)
        else:
            book_or_set_aside(lock, orders[: len(orders) // 2])
            book_or_set_aside(lock, orders[len(orders) // 2 :])


def set_aside_unreadable(lock: Lock, record: bytes, error: Exception) -> None:
    with lock() as state:
        _store(state.name, record, error)


def _set_aside(lock: Lock, order: Transfer, error: Exception) -> None:
    record = encode_record(order)
    try:
        with lock() as state:
            if not Entry.objects.using(state.name).filter(id=order.id).exists():
                _store_with_hold(state.name, order, record, error)
    except Exception as second_error:
        if is_outage(second_error):
            raise
        set_aside_unreadable(lock, record, error)


def _store_with_hold(shard: str, order: Transfer, record: bytes, error: Exception) -> None:
    totals = read_totals(shard, [order.user])[order.user].get(order.currency, Totals())
    held = order.amount if 0 < order.amount <= totals.credited - totals.spent else 0
    fields = {"order_id": order.id, "user": order.user, "currency": order.currency, "held": held}
    if letter := _store(shard, record, error, **fields):
        _change_hold(shard, letter, held)


def _store(shard: str, record: bytes, error: Exception, **fields: object) -> DeadLetter | None:
    """None if this record is set aside already."""
    letter, created = DeadLetter.objects.using(shard).get_or_create(
        record_digest=digest(record),
        defaults={
            "record": record,
            "error": repr(error),
            "retry_at": timezone.now() + timedelta(seconds=RETRY_AFTER_S[0]),
            **fields,
        },
    )
    logger.error("An order is set aside: %r", error, extra=_log_fields(shard, letter))
    return letter if created else None


def _log_fields(shard: str, letter: DeadLetter) -> dict[str, str]:
    return {"shard": shard, "order": letter.order_id}


def _change_hold(shard: str, letter: DeadLetter, change: int) -> None:
    wallet = Wallet.objects.using(shard).filter(user=letter.user, currency=letter.currency)
    wallet.update(held=F("held") + change)


def _take(shard: str, letter_id: int) -> DeadLetter:
    """Remove a letter and its hold. Expects the shard's lock."""
    letter = DeadLetter.objects.using(shard).get(pk=letter_id)
    DeadLetter.objects.using(shard).filter(pk=letter_id).delete()
    _change_hold(shard, letter, -letter.held)
    return letter


def retry(shard: str, letter_id: int) -> bool:
    """Try to book a dead letter, and say whether it is gone."""
    try:
        with locked(shard) as state:
            letter = _take(shard, letter_id)
            order = replace(decode_record(letter.record), journaled=True)
            ledger.apply(state, [order])
            if letter.held != order.amount:
                # Without a hold, the wallet may have been loaded with these coins still in it.
                OutboxItem.objects.using(shard).create(user=order.user, reload=True)
    except DeadLetter.DoesNotExist:
        pass
    except Exception as error:
        if is_outage(error):
            raise
        _note_failed_retry(shard, letter_id, error)
        return False
    return True


def _note_failed_retry(shard: str, letter_id: int, error: Exception) -> None:
    with locked(shard):
        for letter in DeadLetter.objects.using(shard).filter(pk=letter_id):
            letter.retries += 1
            letter.error = repr(error)
            letter.retry_at = None
            if letter.retries < len(RETRY_AFTER_S):
                letter.retry_at = timezone.now() + timedelta(seconds=RETRY_AFTER_S[letter.retries])
            letter.save()


def retry_due(shard: str, limit: int = 100) -> None:
    if not has_dead_letters(shard):
        return
    due = DeadLetter.objects.using(shard).filter(retry_at__lte=timezone.now()).order_by("retry_at")
    for letter_id in due.values_list("pk", flat=True)[:limit]:
        retry(shard, letter_id)


def void(shard: str, letter_id: int, reason: str) -> bool:
    """Give up on a dead letter and release its coins.

    Says whether the ledger took the order as `voided`; if not, only the log keeps it.
    """
    with locked(shard) as state:
        letter = _take(shard, letter_id)
        recorded = bool(letter.user) and _record_void(state, letter, reason)
    fields = _log_fields(shard, letter)
    logger.warning("The dead letter %r is voided: %s", bytes(letter.record), reason, extra=fields)
    return recorded


def _record_void(state: ShardState, letter: DeadLetter, reason: str) -> bool:
    # Only what names the order is kept as it was: the rest may be why it failed.
    details = encode_record({"reason": reason, "record": bytes(letter.record).decode()}).decode()
    order = decode_record(letter.record)
    voided = replace(order, account="", room="", details=details, status=Status.VOIDED)
    try:
        with transaction.atomic(using=state.name):
            ledger.apply(state, [voided])
    except Exception as error:
        if is_outage(error):
            raise
        OutboxItem.objects.using(state.name).create(user=letter.user, reload=True)
        return False
    return True
