from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from gifts import trail
from gifts.trail import Action
from ops.reports import exports
from ops.reports.spreadsheet import csv_chunks
from wallet.audit.run import wait_for_drain
from wallet.management.base import OperatorCommand

PATIENCE_S = 15


class Command(OperatorCommand):
    help = "Wait for the drain, then write every wallet's balance to a CSV file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        for shard in settings.SHARDS:
            if stuck := wait_for_drain(shard, PATIENCE_S):
                raise CommandError(stuck)
        trail.record(trail.shell_user(), Action.EXPORT, "books", what="balances")
        # Under its own name only once it is whole.
        draft = file.with_name(f"{file.name}.part")
        try:
            with draft.open("wb") as content:
                content.writelines(csv_chunks(*exports.balances()))
            draft.replace(file)
        except OSError as error:
            raise CommandError(f"{file} cannot be written: {error.strerror}.") from None
