"""The web process: the API on its lean handler, pages on Django's, sockets on Channels."""

import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "giftroom.settings")
pages = get_asgi_application()

from channels.routing import URLRouter
from django.core.signals import request_finished
from django.db import connections
from django.urls import re_path

from giftroom.api import handler
from giftroom.api.handler import Receive, Scope, Send
from giftroom.checks import refuse_bad_setup
from giftroom.lifespan import lifespan
from playback.consumer import FeedConsumer, RoomConsumer

refuse_bad_setup()

# Django's handler gives each request a new thread, whose connections nobody would reuse.
request_finished.connect(lambda **_: connections.close_all(), weak=False)


async def _no_such_socket(scope: Scope, receive: Receive, send: Send) -> None:
    await send({"type": "websocket.close"})


sockets = URLRouter(
    [
        re_path(r"^ws/v1/rooms/(?P<room>[^/]+)\Z", RoomConsumer.as_asgi()),
        re_path(r"^ws/v1/rooms/(?P<room>[^/]+)/feed\Z", FeedConsumer.as_asgi()),
        re_path("", _no_such_socket),  # type: ignore[arg-type]
    ]
)


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http":
        serve: Any = handler.handle if scope["path"].startswith(handler.PATHS) else pages
        await serve(scope, receive, send)
    elif scope["type"] == "websocket":
        await sockets(scope, receive, send)
    else:
        await lifespan(receive, send)
