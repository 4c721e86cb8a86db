"""Audits every shard, repairs the cache, and stores the report."""

import logging
from collections.abc import Callable

from django.conf import settings
from django.utils import timezone
from msgspec.structs import asdict
from prometheus_client import Counter

from ops.models import Reconciliation
from wallet.audit.findings import Coverage, Difference, Progress
from wallet.audit.run import audit_shard
from wallet.outages import is_outage

logger = logging.getLogger(__name__)

Result = Reconciliation.Result

differences_found = Counter(
    "giftroom_reconciliation_differences", "Differences found, by check.", ["check"]
)


def reconcile(
    *,
    full: bool,
    progress: Progress = logger.debug,
    on_difference: Callable[[Difference], None] = logger.error,
) -> Reconciliation:
    report = Reconciliation.objects.create(full=full)
    coverage = Coverage()
    for shard in settings.SHARDS:
        try:
            for difference in audit_shard(shard, coverage, progress, full=full, repair=True):
                on_difference(difference)
                _store(report, difference)
        except Exception as error:
            if not is_outage(error):
                raise
            report.notes += f"{shard} was not checked to the end: {error!r}\n"
    for name, count in asdict(coverage).items():
        setattr(report, name, count)
    report.result = _result_of(report)
    report.finished_at = timezone.now()
    report.save()
    return report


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
