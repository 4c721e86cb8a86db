import time
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from wallet.outages import is_outage

PROGRESS_EVERY_S = 2


class OperatorCommand(BaseCommand):
    """Reports an outage in a line, not a traceback."""

    def execute(self, *args: Any, **options: Any) -> str | None:
        self._progress_due = time.monotonic() + PROGRESS_EVERY_S
        if not settings.SHARDS:
            raise CommandError(
                "Set GIFTROOM_DATA to the folder of a local stack, or GIFTROOM_DATABASE_URL, "
                "GIFTROOM_SHARD_URLS and the other settings of a deployment."
            )
        try:
            return super().execute(*args, **options)
        except Exception as error:
            if is_outage(error):
                raise CommandError(f"A server is out of reach: {error}") from error
            raise

    def progress(self, message: str) -> None:
        if time.monotonic() >= self._progress_due:
            self._progress_due = time.monotonic() + PROGRESS_EVERY_S
            self.stderr.write(message, style_func=str)

    def conclude(self, open_differences: int) -> None:
        if open_differences:
            raise CommandError(f"Differences that need attention: {open_differences}.")
        self.stdout.write("The books hold.")
