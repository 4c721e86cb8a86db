from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import DEFAULT_DB_ALIAS, connections

from ops.staff.groups import provide_groups
from wallet.books.shards import assign_buckets
from wallet.management.base import OperatorCommand


class Command(OperatorCommand, migrate.Command):
    help = "Migrate the control database and every shard, or only the one named by --database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)  # type: ignore[arg-type]
        parser.set_defaults(database=None)

    def get_check_kwargs(self, options: dict[str, Any]) -> dict[Any, Any]:
        return {}

    def handle(self, *args: Any, **options: Any) -> None:
        only = options["database"]
        for alias in [only] if only else [DEFAULT_DB_ALIAS, *settings.SHARDS]:
            # Altering a large table takes longer than any request may.
            connections[alias].settings_dict["OPTIONS"].pop("read_timeout", None)
            connections[alias].close()
            app = options["app_label"] or ("wallet" if alias in settings.SHARDS else None)
            super().handle(*args, **{**options, "database": alias, "app_label": app})
        if not (only or options["app_label"] or options["plan"] or options["check_unapplied"]):
            provide_groups()
            try:
                assign_buckets()
            except ImproperlyConfigured as error:
                raise CommandError(error) from None
