"""The bus Redis. Nothing in it is the only copy of money."""

from functools import cache, partial
from importlib.resources import files

import msgspec
import redis.asyncio
from django.conf import settings

from wallet.cache.connections import SHORT_TIMEOUT_S, Script, connect, connect_async

NEWS_CHANNEL = "giftroom:news"


class News(msgspec.Struct, array_like=True):
    """Only a wake-up: it says where to look, and carries nothing that could go stale."""

    rooms: list[str] = []
    top_tier_rooms: list[str] = []
    wallets: list[str] = []
    boards: list[str] = []  # rooms whose leaderboards or battle have changed


@cache
def bus() -> redis.asyncio.Redis:
    return connect_async(settings.BUS_REDIS_URL)


@cache
def blocking_bus() -> redis.Redis:
    return connect(settings.BUS_REDIS_URL)


class CacheConnections:
    """For django-redis, whose own Sentinel client would read from replicas."""

    def __init__(self, options: object) -> None:
        pass

    def connect(self, url: str) -> redis.Redis:
        return _cache_client(url)


_cache_client = cache(partial(connect, timeout_s=SHORT_TIMEOUT_S))


@cache
def script(name: str) -> Script:
    return Script((files("gifts") / "lua" / f"{name}.lua").read_text())
