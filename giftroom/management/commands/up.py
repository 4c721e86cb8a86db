import os
import signal
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from giftroom.demo.staff import ACCOUNTS
from giftroom.stack.local import LocalStack
from giftroom.stack.servers import StackError
from giftroom.stack.topologies import TOPOLOGIES

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
MAX_PORT = 65535
# They share one MySQL, and its connections.
MOST_SHARDS = 64


def _stop(*args: object) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


class Command(BaseCommand):
    help = "Run the whole system on loopback, with private MySQL and Redis servers."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--demo", action="store_true", help="add gifts, rooms and a demo page")
        parser.add_argument("--data", type=Path, default=settings.LOCAL_DATA, metavar="DIR")
        parser.add_argument("--port", type=int, default=8000, help="0 picks a free one")
        parser.add_argument(
            "--workers", type=int, default=min(os.cpu_count() or 1, 4), help="web processes"
        )
        parser.add_argument("--topology", choices=TOPOLOGIES, help="of Redis; at first, single")
        parser.add_argument("--shards", type=int, help="at first 2, or 3 in a cluster")

    def handle(self, *args: Any, data: Path, port: int, workers: int, **options: Any) -> None:
        if workers < 1 or not 0 <= port <= MAX_PORT:
            raise CommandError(f"--workers must be at least 1, and --port from 0 to {MAX_PORT}.")
        if options["shards"] is not None and not 1 <= options["shards"] <= MOST_SHARDS:
            raise CommandError(f"--shards must be from 1 to {MOST_SHARDS}.")
        shape = {name: options[name] for name in ("demo", "topology", "shards")}
        stack = LocalStack(data, port=port, workers=workers, **shape)
        for number in _STOP_SIGNALS:
            signal.signal(number, _stop)
        try:
            self._run(stack)
        except KeyboardInterrupt:
            self._say("Stopping.")
        except StackError as error:
            raise CommandError(error) from None
        finally:
            stack.stop()

    def _run(self, stack: LocalStack) -> None:
        self._say(f"Starting in {stack.folder.path}")
        stack.start_servers()
        stack.start_applications()
        self._say(f"giftroom is running at {stack.url}")
        if stack.demo:
            self._say(f"  Demo room      {stack.url}/demo")
        self._say(f"  Back office    {stack.url}/admin/")
        if stack.demo:
            self._say(f"    Accounts     {', '.join(ACCOUNTS)}")
            self._say(f"    Password     {stack.identity.demo_password}")
        self._say(f"  API reference  {stack.url}/api/docs")
        self._say(f"  Keys           {stack.folder / 'stack.json'}")
        self._say("Press Ctrl-C to stop.")
        try:
            while True:
                stack.programs.pids()  # remembered, to stop them even if supervisord is killed
                time.sleep(1)
        except OSError:
            raise StackError(f"supervisord has ended. See {stack.folder / 'logs'}.") from None

    def _say(self, line: str) -> None:
        self.stdout.write(line)
        self.stdout.flush()
