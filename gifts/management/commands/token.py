from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from gifts import tokens
from gifts.inputs import ID_RULE, is_id


class Command(BaseCommand):
    help = "Print a viewer's token, signed with the first JWT secret."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--name", help="the name that the room sees")
        parser.add_argument("--minutes", type=int, default=60)
        parser.add_argument("--watch-only", action="store_true")

    def handle(self, *args: Any, user: str, minutes: int, **options: Any) -> None:
        if not is_id(user):
            raise CommandError(f"A user id is {ID_RULE}")
        if not settings.JWT_SECRETS:
            raise CommandError("Set GIFTROOM_JWT_SECRETS, or GIFTROOM_DATA for a local stack.")
        claims = {"name": options["name"], "watch_only": options["watch_only"]}
        self.stdout.write(tokens.issue(user, settings.JWT_SECRETS[0], minutes * 60, **claims))
