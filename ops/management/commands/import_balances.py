from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from gifts import trail
from gifts.inputs import DEFAULT_CURRENCY
from gifts.models import known_currencies
from gifts.trail import Action
from ops.moving.importing import Report, import_balances
from wallet.management.base import OperatorCommand


class Command(OperatorCommand):
    help = "Credit opening balances from a CSV file with the columns user and balance."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--currency", default=DEFAULT_CURRENCY, help="for a file without that column"
        )
        parser.add_argument("--dry-run", action="store_true", help="check, and credit nothing")

    def handle(self, *args: Any, file: Path, currency: str, dry_run: bool, **options: Any) -> None:
        if currency not in known_currencies():
            raise CommandError(f"{currency!r} is not a known currency. Add it in the admin.")
        self._unrecorded = file.name
        try:
            content = file.open("rb")
        except OSError as error:
            raise CommandError(f"{file} cannot be read: {error.strerror}.") from None
        with content:
            report = import_balances(content, currency, self._follow, dry_run=dry_run)
        for problem in report.problems:
            value = f" {problem.value!r}:" if problem.value else ""
            self.stderr.write(f"Row {problem.row}:{value} {problem.explanation}")
        if report.problems:
            others = "The other rows are" if report.stage == "crediting" else "Nothing was"
            raise CommandError(f"Rows with errors: {report.problem_count:,}. {others} credited.")
        amounts = ", ".join(f"{coins:,} {name}" for name, coins in sorted(report.amounts.items()))
        self.stdout.write(
            f"{'Would credit' if dry_run else 'Credited'} {report.new:,} wallets with "
            f"{amounts or 'nothing'}. Imported before: {report.imported_before:,}. "
            f"Empty: {report.empty:,}."
        )

    def _follow(self, report: Report) -> None:
        if report.stage == "crediting" and self._unrecorded:
            facts: dict[str, Any] = {"file": self._unrecorded, "amounts": report.amounts}
            trail.record(trail.shell_user(), Action.IMPORT, "import", **facts)
            self._unrecorded = ""
        done = "" if report.stage == "reading" else f"{report.done:,} of "
        self.progress(f"{report.stage}: {done}{report.rows:,} rows")
