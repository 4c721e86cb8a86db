"""Audits every shard, repairs the cache, and stores the report."""

import logging
from collections.abc import Callable, Iterator

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, transaction
from django.utils import timezone
from msgspec.structs import asdict
from prometheus_client import Counter

from gifts import trail
from gifts.models import Revision
from gifts.trail import Action
from ops.models import Reconciliation
from ops.reports.turnover import check_turnover
from wallet.audit.findings import Coverage, Difference, Progress
from wallet.audit.run import audit_shard
from wallet.books.bulk import Probe
from wallet.named_locks import named_lock
from wallet.outages import is_outage

logger = logging.getLogger(__name__)

Result = Reconciliation.Result

_QUEUED = Reconciliation.objects.filter(result=Result.QUEUED)
_is_any_queued = Probe(_QUEUED)

differences_found = Counter(
    "giftroom_reconciliation_differences", "Differences found, by check.", ["check"]
)


def ask_for_run(*, full: bool, actor: str) -> Reconciliation:
    """Queued in the database, so it needs no broker. A double click finds the same run."""
    with transaction.atomic():
        Revision.lock()
        report, is_new = Reconciliation.objects.get_or_create(result=Result.QUEUED, full=full)
        if is_new:
            trail.record(actor, Action.RECONCILE, f"reconciliation:{report.pk}", full=full)
    return report


def run_queued() -> None:
    if _is_any_queued():
        with named_lock(DEFAULT_DB_ALIAS, "reconciliation"):
            if report := _QUEUED.first():
                _run(report, logger.debug, _log)


def _log(difference: Difference) -> None:
    logger.error("Reconciliation found a difference", extra=asdict(difference))


def reconcile(
    *,
    full: bool,
    progress: Progress = logger.debug,
    on_difference: Callable[[Difference], None] = _log,
) -> Reconciliation:
    with named_lock(DEFAULT_DB_ALIAS, "reconciliation"):
        return _run(Reconciliation(full=full), progress, on_difference)


def _run(
    report: Reconciliation, progress: Progress, on_difference: Callable[[Difference], None]
) -> Reconciliation:
    """Expects the lock, so any other run that still says `running` has died."""
    dead = Reconciliation.objects.filter(result=Result.RUNNING)
    dead.update(result=Result.INCOMPLETE, notes="Its process ended before it did.")
    report.result, report.started_at = Result.RUNNING, timezone.now()
    report.save()
    coverage = Coverage()
    for shard in settings.SHARDS:
        try:
            for difference in _differences(shard, coverage, progress, full=report.full):
                on_difference(difference)
                _store(report, difference)
        except Exception as error:
            if not is_outage(error):
                logger.exception("Reconciliation failed", extra={"shard": shard})
            report.notes += f"{shard} was not checked to the end: {error!r}\n"
    for name, count in asdict(coverage).items():
        setattr(report, name, count)
    report.result = _result_of(report)
    report.finished_at = timezone.now()
    report.save()
    return report


def _differences(
    shard: str, coverage: Coverage, progress: Progress, *, full: bool
) -> Iterator[Difference]:
    books_hold = True
    for difference in audit_shard(shard, coverage, progress, full=full, repair=True):
        books_hold &= difference.repaired
        yield difference
    if books_hold:
        yield from check_turnover(shard)


def _store(report: Reconciliation, difference: Difference) -> None:
    differences_found.labels(difference.check).inc()
    fields = asdict(difference)
    report.findings.create(check_name=fields.pop("check"), **fields)


def _result_of(report: Reconciliation) -> Reconciliation.Result:
    if report.findings.filter(repaired=False).exists():
        return Result.DIFFERENCES
    if report.notes:
        return Result.INCOMPLETE
    return Result.REPAIRED if report.findings.exists() else Result.CLEAN
