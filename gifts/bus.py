"""The bus Redis, as the event loop uses it. Nothing in it is the only copy of money."""

from functools import cache
from importlib.resources import files

import redis.asyncio
from django.conf import settings

from wallet.cache.connections import Script, connect_async


@cache
def bus() -> redis.asyncio.Redis:
    return connect_async(settings.BUS_REDIS_URL)


@cache
def script(name: str) -> Script:
    return Script((files("gifts") / "lua" / f"{name}.lua").read_text())
