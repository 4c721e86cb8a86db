from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError

from gifts.trail import shell_user
from ops.staff.sign_in import reset_sign_in
from wallet.management.base import OperatorCommand


class Command(OperatorCommand):
    help = "Let a member of staff who has lost their second factor set up a new one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> None:
        user = User.objects.filter(username=username).first()
        if user is None:
            raise CommandError(f"There is no account named {username!r}.")
        reset_sign_in(user, actor=shell_user())
        self.stdout.write(f"{user.username} will set up a second factor at the next sign-in.")
