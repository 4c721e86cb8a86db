from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from gifts.trail import shell_user
from ops.letters import retry_letter, void_letter
from wallet.management.base import OperatorCommand
from wallet.models import DeadLetter


class Command(OperatorCommand):
    help = "List the orders that could not be booked, and retry or void one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", nargs="?", default="list", choices=["list", "retry", "void"])
        parser.add_argument("letter", nargs="?", default="", help="as listed, such as shard0:12")
        parser.add_argument("--reason", help="why it is voided")

    def handle(
        self, *args: Any, action: str, letter: str, reason: str | None, **options: Any
    ) -> None:
        if action == "list":
            self._list()
            return
        shard, found = self._find(letter)
        if action == "void":
            if not reason:
                raise CommandError("Give a --reason.")
            recorded = void_letter(shard, found, actor=shell_user(), reason=reason)
            self.stdout.write(f"{letter} is voided, and its coins are released.")
            if not recorded:
                self.stdout.write(
                    "The ledger cannot take its record, so only the audit trail has it."
                )
        elif retry_letter(shard, found, actor=shell_user()):
            self.stdout.write(f"{letter} is in the ledger.")
        else:
            error = DeadLetter.objects.using(shard).get(pk=found.pk).error
            raise CommandError(f"{letter} failed again: {error}")

    def _list(self) -> None:
        count = 0
        for shard in settings.SHARDS:
            for letter in DeadLetter.objects.using(shard).order_by("pk").iterator():
                count += 1
                self.stdout.write(
                    f"{shard}:{letter.pk}  order {letter.order_id or '?'}  "
                    f"user {letter.user or '?'}  holds {letter.held} {letter.currency}  "
                    f"{'retrying' if letter.retry_at else 'waits for staff'}  {letter.error}"
                )
        self.stdout.write(f"Dead letters: {count}.")

    def _find(self, letter: str) -> tuple[str, DeadLetter]:
        shard, _, number = letter.partition(":")
        known = shard in settings.SHARDS and number.isdecimal()
        if known and (found := DeadLetter.objects.using(shard).filter(pk=number).first()):
            return shard, found
        raise CommandError(f"There is no dead letter {letter!r}. Name one as it is listed.")
