from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from wallet.audit.findings import Coverage
from wallet.audit.moves import check_moves
from wallet.audit.run import audit_shard, wait_for_drain
from wallet.management.base import OperatorCommand
from wallet.models import DeadLetter


class Command(OperatorCommand):
    help = "Wait for the drain, then check every shard's books and the cache against them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--patience",
            type=float,
            default=15,
            metavar="SECONDS",
            help="give up on a drain that has not moved for this long (default 15)",
        )

    def handle(self, *args: Any, patience: float, **options: Any) -> None:
        differences = sum(self._audit(shard, patience) for shard in settings.SHARDS)
        for difference in check_moves():
            self.stdout.write(str(difference))
            differences += 1
        self.conclude(differences)

    def _audit(self, shard: str, patience_s: float) -> int:
        differences = 0
        if stuck := wait_for_drain(shard, patience_s):
            self.stdout.write(str(stuck))
            differences += 1
        coverage = Coverage()
        for difference in audit_shard(shard, coverage, self.progress, full=True, repair=False):
            self.stdout.write(str(difference))
            differences += 1
        letters = DeadLetter.objects.using(shard).count()
        self.stdout.write(f"{shard}: {coverage}; {letters} dead letters")
        return differences
