import resource
import socket
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

import uvicorn
from django.core.management import BaseCommand
from websockets import http11

from giftroom.api.wire import HttpProtocol
from gifts.tokens import MAX_TOKEN_LENGTH
from playback.wire import Wire

MAX_SOCKET_MESSAGE_BYTES = MAX_TOKEN_LENGTH + 1024


class Command(BaseCommand):
    help = "Run one web process: the API, the sockets and the admin. Run one for each core."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--fd", type=int, help="serve on this inherited socket instead")

    def handle(self, *args: Any, host: str, port: int, fd: int | None, **options: Any) -> None:
        _allow_every_file()
        # A handshake's header must have room for the longest token too.
        http11.MAX_LINE_LENGTH = MAX_SOCKET_MESSAGE_BYTES
        config = uvicorn.Config(
            "giftroom.asgi:application",
            host=host,
            port=port,
            loop="uvloop",
            http=HttpProtocol,
            ws=Wire,
            ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            lifespan="on",
            backlog=4096,
            # Longer than a gateway's, so that it never reuses a connection that we are closing.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
            server_header=False,
            access_log=False,
            log_config=None,
            log_level="warning",
        )
        uvicorn.Server(config).run(None if fd is None else [socket.socket(fileno=fd)])


def _allow_every_file() -> None:
    """Each viewer takes one, and containers and systemd start with a soft limit of 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # macOS reports no hard limit, and refuses that
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
