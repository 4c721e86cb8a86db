"""Probes and metrics."""

import asyncio

import msgspec
from django_prometheus.exports import ExportToDjangoView
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from giftroom.api.access import ANYONE, server
from giftroom.api.answers import Answer, answer
from giftroom.api.base import ApiView
from giftroom.api.schema import endpoint
from gifts.api_keys import Scope
from ops.metrics import state_as_text
from wallet import refusals
from wallet.online.link import links


class Health(msgspec.Struct):
    status: str = "ok"


class Readiness(msgspec.Struct):
    status: str
    shards: dict[str, str]


class Healthz(ApiView):
    @endpoint("is_alive", ANYONE, answers={200: Health})
    async def get(self, request: Request) -> Answer:
        """Answers while this process runs, whatever the state of its servers."""
        return answer(Health())


class Readyz(ApiView):
    @endpoint("is_ready", ANYONE, answers={200: Readiness})
    async def get(self, request: Request) -> Answer:
        """200 while any shard can take sends, with the way that this process reaches each."""
        awake = {shard: link for shard, link in links.items() if not link.is_dozing}
        modes = await asyncio.gather(*(link.mode() for link in awake.values()))
        if not any(modes):
            raise refusals.unavailable("No shard can take sends.")
        shards = {shard: mode or "down" for shard, mode in zip(awake, modes, strict=True)}
        return answer(Readiness("ok", dict.fromkeys(links, "idle") | shards))


@extend_schema(exclude=True)
class Metrics(ApiView):
    @endpoint("get_metrics", server(Scope.METRICS), answers={200: None})
    async def get(self, request: Request) -> Answer:
        counted = asyncio.to_thread(ExportToDjangoView, request)
        exported, state = await asyncio.gather(counted, state_as_text())
        content_type = (b"content-type", exported["Content-Type"].encode())
        return Answer(200, exported.content + state, [content_type])
