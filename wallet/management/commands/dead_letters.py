from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from wallet.books import dead_letters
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
        shard, number = self._find(letter)
        if action == "void":
            if not reason:
                raise CommandError("Give a --reason.")
            recorded = dead_letters.void(shard, number, reason)
            self.stdout.write(f"{letter} is voided, and its coins are released.")
            if not recorded:
                self.stdout.write("The ledger cannot take its record. Keep the line logged above.")
        elif dead_letters.retry(shard, number):
            self.stdout.write(f"{letter} is in the ledger.")
        else:
            error = DeadLetter.objects.using(shard).get(pk=number).error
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

    def _find(self, letter: str) -> tuple[str, int]:
        shard, _, number = letter.partition(":")
        known = shard in settings.SHARDS and number.isdecimal()
        if not known or not DeadLetter.objects.using(shard).filter(pk=number).exists():
            raise CommandError(f"There is no dead letter {letter!r}. Name one as it is listed.")
        return shard, int(number)
