import subprocess
from contextlib import ExitStack

import pytest

from giftroom.stack.folder import listen_anywhere
from giftroom.stack.servers import find_program, redis_is_ready
from tests.client import eventually
from wallet.cache.connections import connect
from wallet.cache.fitness import faults_of

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")
MANAGED = ("--rename-command", "CONFIG", "")


@pytest.fixture
def start_redis(tmp_path_factory):
    def start(*options):
        with listen_anywhere() as free:
            port = free.getsockname()[1]
        command = [find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
        folder = tmp_path_factory.mktemp("redis")
        server = running.enter_context(
            subprocess.Popen([*command, *options], cwd=folder, stdout=subprocess.DEVNULL)
        )
        running.callback(server.kill)
        eventually(lambda: redis_is_ready(f"redis://127.0.0.1:{port}"))
        return connect(f"redis://127.0.0.1:{port}")

    with ExitStack() as running:
        yield start


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ((), "appendonly yes"),
        (("--appendonly", "yes"), "appendfsync always"),
        ((*DURABLE, "--maxmemory-policy", "volatile-lru"), "maxmemory-policy noeviction"),
        ((*DURABLE, *MANAGED), "GIFTROOM_WALLET_REDIS_DECLARED"),
    ],
)
def test_an_unfit_redis_is_told_what_to_set(start_redis, options, advice):
    [fault] = faults_of(start_redis(*options))
    assert advice in fault


def test_a_replica_counts_as_persistence(start_redis):
    primary = start_redis("--repl-diskless-sync-delay", "0")
    start_redis("--replicaof", "127.0.0.1", str(primary.get_connection_kwargs()["port"]))

    assert eventually(lambda: faults_of(primary) == [])


def test_a_managed_redis_passes_on_a_declaration_unless_it_contradicts_it(start_redis, settings):
    settings.WALLET_REDIS_DECLARED = {
        "maxmemory-policy": "noeviction",
        "appendonly": "yes",
        "appendfsync": "always",
    }

    assert faults_of(start_redis(*DURABLE, *MANAGED)) == []
    assert len(faults_of(start_redis(*MANAGED, "--maxmemory-policy", "allkeys-lru"))) == 2
