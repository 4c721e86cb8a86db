"""What must be right before a web process or a worker starts. `check --deploy` runs it too."""

import os
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_network
from typing import Any

from django.conf import settings
from django.core import checks
from jwt import PyJWTError
from redis import RedisError

from gifts.bus import blocking_bus
from gifts.tokens import verifying_keys
from wallet.cache.fitness import faults_of
from wallet.cache.primaries import client_at, primary_url

MIN_SECRET_LENGTH = 32


def missing_settings() -> list[str]:
    given = {
        "SECRET_KEY": os.environ.get("GIFTROOM_SECRET_KEY"),
        "DATABASE_URL": settings.DATABASES["default"].get("NAME"),
        "SHARD_URLS": settings.SHARDS,
        "WALLET_REDIS_URL": settings.WALLET_REDIS_URL,
        "BUS_REDIS_URL": settings.BUS_REDIS_URL,
        "ALLOWED_HOSTS": settings.ALLOWED_HOSTS,
    }
    return [f"GIFTROOM_{name}" for name, value in given.items() if not value]


def _faults() -> Iterator[str]:
    if missing := missing_settings():
        yield f"Set {', '.join(missing)}; or set GIFTROOM_DATA to the folder of a local stack."
        return
    if any(len(secret) < MIN_SECRET_LENGTH for secret in settings.JWT_SECRETS):
        yield f"Each of GIFTROOM_JWT_SECRETS needs at least {MIN_SECRET_LENGTH} characters."
        return
    try:
        if not verifying_keys():
            yield "Set GIFTROOM_JWT_SECRETS or GIFTROOM_JWT_PUBLIC_KEYS, or no viewer can sign in."
    except (OSError, ValueError, PyJWTError) as error:
        yield f"GIFTROOM_JWT_PUBLIC_KEYS must list PEM files of public keys: {error}"
    try:
        list(map(ip_network, settings.WEBHOOK_NETWORKS))
    except ValueError as error:
        yield f"GIFTROOM_WEBHOOK_NETWORKS must list networks such as 10.1.0.0/16: {error}"
    # A Redis that is down means direct mode, and is asked again before an epoch opens.
    with suppress(RedisError):
        for url in set(map(primary_url, settings.SHARDS)):
            yield from faults_of(client_at(url))
    with suppress(RedisError):
        memory = blocking_bus().info("memory")
        if memory["maxmemory"] and memory["maxmemory_policy"] != "noeviction":
            yield "Set maxmemory-policy noeviction on the bus Redis, or leaderboards go wrong."


@checks.register(deploy=True)
def check_setup(**kwargs: Any) -> list[checks.CheckMessage]:
    return [checks.Error(fault, id="giftroom.E001") for fault in _faults()]


def refuse_bad_setup() -> None:
    if faults := list(_faults()):
        raise SystemExit("\n".join(["giftroom cannot start:", *faults]))
