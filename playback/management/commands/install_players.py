import shutil
import subprocess
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError


class Command(BaseCommand):
    help = "Install the pinned SVGA, Lottie and VAP players from npm, beside the browser client."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        npm = shutil.which("npm")
        if npm is None:
            raise CommandError("This needs npm, which comes with Node.js.")
        command = [npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
        if subprocess.run(command, cwd=settings.PLAYERS_DIR, check=False).returncode:
            raise CommandError(f"`npm ci` failed in {settings.PLAYERS_DIR}.")
        self.stdout.write("The players are installed. Web processes serve them once restarted.")
