"""Fixtures for tests that call the wallet in this process. No worker runs beside them."""

import asyncio
from contextlib import AsyncExitStack
from itertools import count

import pytest

from tests.client import unique


def reset_shards():
    from django.apps import apps
    from django.conf import settings
    from django.db import connections

    from wallet.books.shards import assign_buckets
    from wallet.cache.primaries import wallet_redis
    from wallet.recovery import epochs

    wallet_redis("shard0").flushall()
    for name in (
        "ops.Turnover",
        "ops.TurnoverMark",
        "ops.Correction",
        "gifts.Switch",
        "gifts.Battle",
    ):
        apps.get_model(name).objects.all().delete()
    for shard in settings.SHARDS:
        with connections[shard].cursor() as cursor:
            for model in apps.get_app_config("wallet").get_models():
                verb = "TRUNCATE" if model.__name__ == "Entry" else "DELETE FROM"
                cursor.execute(f"{verb} {model._meta.db_table}")
    assign_buckets()
    for shard in settings.SHARDS:
        epochs.reopen(shard, "")


@pytest.fixture
def shards(django_db_setup, django_db_blocker):
    """Empty shards in cached mode. Money code commits, so no transaction can wrap a test."""
    with django_db_blocker.unblock():
        reset_shards()
        yield


@pytest.fixture
def user(shards):
    """Lives on shard0."""
    from wallet.books.shards import shard_of_user

    return next(name for _ in count() if shard_of_user(name := unique("user")) == "shard0")


@pytest.fixture
def web(shards):
    """Runs a coroutine as a web process would. Between calls that process is as good as frozen."""
    from wallet.online.link import connected

    with asyncio.Runner() as runner:
        running = AsyncExitStack()
        runner.run(running.enter_async_context(connected()))
        yield runner.run
        runner.run(running.aclose())


@pytest.fixture
def on_bus():
    """Runs coroutines that use the bus, whose client belongs to one event loop."""
    from gifts.bus import bus

    with asyncio.Runner() as runner:
        yield runner.run
        runner.run(bus().aclose())
    bus.cache_clear()
