"""Stock Channels: a channel for each viewer, and one `group_send` for each frame."""

import os

from channels.generic.http import AsyncHttpConsumer
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import ProtocolTypeRouter
from django.conf import settings

# Its defaults would fail a crowd: 100 connections, a 5-second read and a queue of 100.
SERVER = {"address": os.environ["PEER_BROKER_URL"], "socket_timeout": None, "max_connections": 5000}
LAYER = {"BACKEND": "channels_redis.core.RedisChannelLayer"}

settings.configure(
    CHANNEL_LAYERS={"default": {**LAYER, "CONFIG": {"hosts": [SERVER], "capacity": 100_000}}}
)


class Viewer(AsyncWebsocketConsumer):
    groups = ("room",)

    async def frame(self, message):
        await self.send(message["text"])


class Publisher(AsyncHttpConsumer):
    async def handle(self, body):
        await self.channel_layer.group_send("room", {"type": "frame", "text": body.decode()})
        await self.send_response(201, b"")


application = ProtocolTypeRouter({"websocket": Viewer.as_asgi(), "http": Publisher.as_asgi()})
