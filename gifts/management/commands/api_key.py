from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from gifts import api_keys, trail
from gifts.api_keys import Scope
from gifts.models import ApiKey
from wallet.management.base import OperatorCommand


class Command(OperatorCommand):
    help = "Create, revoke or list the API keys of the platform's servers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["create", "revoke", "list"])
        parser.add_argument("name", nargs="?", default="")
        scopes = [scope.value for scope in Scope]
        parser.add_argument("--scopes", nargs="+", choices=scopes, default=[])

    def handle(self, *args: Any, action: str, name: str, scopes: list[str], **options: Any) -> None:
        existing = ApiKey.objects.filter(name=name).first()
        if action == "list":
            for key in ApiKey.objects.order_by("name"):
                self.stdout.write(
                    f"{key.name}: {'revoked' if key.revoked else ' '.join(key.scopes)}"
                )
        elif action == "revoke":
            if existing is None:
                raise CommandError(f"There is no API key named {name!r}.")
            api_keys.revoke(existing, actor=trail.shell_user())
        elif existing or not 0 < len(name) <= 100 or not scopes:
            raise CommandError(
                "Give a name that no key has yet (100 characters at most), and --scopes."
            )
        else:
            self.stdout.write(api_keys.create(name, scopes, actor=trail.shell_user()))
