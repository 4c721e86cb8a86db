from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from ops.reports.reconciliation import reconcile
from wallet.management.base import OperatorCommand


class Command(OperatorCommand):
    help = "Reconcile now: check the books and the cache, repair the cache, store a report."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--full", action="store_true", help="read the whole ledger again")

    def handle(self, *args: Any, full: bool, **options: Any) -> None:
        report = reconcile(
            full=full,
            progress=self.progress,
            on_difference=lambda difference: self.stdout.write(str(difference)),
        )
        self.stdout.write(
            f"{report}: {report.result}; {report.entries:,} entries, "
            f"{report.balances:,} balances, {report.cached_wallets:,} cached wallets"
        )
        if report.notes:
            raise CommandError(report.notes.strip())
        self.conclude(report.findings.filter(repaired=False).count())
