"""Clients and scripts for a Redis that may freeze or lose a reply at any moment."""

from collections.abc import Sequence
from hashlib import sha1
from typing import Any

import redis
import redis.asyncio
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError
from redis.retry import Retry

from wallet.cache.addresses import Address

TIMEOUT_S = 0.6
# For asking where a primary is. Another node can say so too.
SHORT_TIMEOUT_S = 0.25
MOST_CONNECTIONS = 1000

Argument = str | bytes | int


def _options(timeout_s: float) -> dict[str, Any]:
    return {"socket_timeout": timeout_s, "socket_connect_timeout": timeout_s, "protocol": 2}


def sentinels_at(address: Address, library: Any = redis) -> Any:
    options = _options(SHORT_TIMEOUT_S) | address.sentinel_options
    return library.Sentinel(address.nodes, sentinel_kwargs=options, **address.server_options)


# Neither client retries by itself: only the caller knows whether a script may run twice.
def connect(url: str, timeout_s: float = TIMEOUT_S) -> redis.Redis:
    address, options = Address.of(url), _options(timeout_s)
    options |= {"retry": Retry(NoBackoff(), 0), "max_connections": MOST_CONNECTIONS}
    if address.topology == "sentinel":
        client: redis.Redis = sentinels_at(address).master_for(address.service, **options)
        return client
    return redis.Redis.from_url(url, **options)


def connect_async(url: str) -> redis.asyncio.Redis:
    address, options = Address.of(url), _options(TIMEOUT_S)
    options["retry"] = AsyncRetry(NoBackoff(), 0)
    if address.topology == "sentinel":
        client: redis.asyncio.Redis = sentinels_at(address, redis.asyncio).master_for(
            address.service, max_connections=MOST_CONNECTIONS, **options
        )
        return client
    pool = redis.asyncio.BlockingConnectionPool.from_url(url, timeout=TIMEOUT_S, **options)
    return redis.asyncio.Redis.from_pool(pool)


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

    async def arun_replicated(
        self, client: redis.asyncio.Redis, wait_ms: int, keys: Sequence[str], *args: Argument
    ) -> tuple[Any, bool]:
        """The reply, and whether a replica has the writes. WAIT must share their connection."""

        async def call(command: str, script: str) -> tuple[Any, bool]:
            pipeline = client.pipeline(transaction=False)
            pipeline.execute_command(command, script, len(keys), *keys, *args)
            pipeline.wait(1, wait_ms)
            reply, replicas = await pipeline.execute()
            return reply, replicas > 0

        try:
            return await call("EVALSHA", self.sha)
        except NoScriptError:
            return await call("EVAL", self.source)
