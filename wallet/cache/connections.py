"""Clients and scripts for a Redis that may freeze or lose a reply at any moment."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha1
from typing import Any

import redis
import redis.asyncio
from django.conf import settings
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

TIMEOUT_S = 0.6

Argument = str | bytes | int

_OPTIONS: dict[str, Any] = {
    "socket_timeout": TIMEOUT_S,
    "socket_connect_timeout": TIMEOUT_S,
    "protocol": 2,
}


# Neither client retries by itself: only the caller knows whether a script may run twice.
def connect(url: str) -> redis.Redis:
    return redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **_OPTIONS)


def connect_async(url: str) -> redis.asyncio.Redis:
    pool = redis.asyncio.BlockingConnectionPool.from_url(
        url, retry=AsyncRetry(NoBackoff(), 0), timeout=TIMEOUT_S, **_OPTIONS
    )
    return redis.asyncio.Redis.from_pool(pool)


@cache
def wallet_redis() -> redis.Redis:
    return connect(settings.WALLET_REDIS_URL)


class Script:
    """`register_script` would load the script on every node, and fail while any is down."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = sha1(source.encode(), usedforsecurity=False).hexdigest()

    def run(self, client: redis.Redis, keys: Sequence[str], *args: Argument) -> Any:
        try:
            return client.evalsha(self.sha, len(keys), *keys, *args)
        except NoScriptError:
            return client.eval(self.source, len(keys), *keys, *args)

    async def arun(self, client: redis.asyncio.Redis, keys: Sequence[str], *args: Argument) -> Any:
        try:
            return await client.evalsha(self.sha, len(keys), *keys, *args)
        except NoScriptError:
            return await client.eval(self.source, len(keys), *keys, *args)
