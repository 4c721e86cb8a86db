"""The faults. Each is a function that does its harm for some seconds and then takes it away."""

import random
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from tests.client import eventually
from tests.faults.arena import ROOMS
from wallet.cache.protocol import script

BACKLOG_S = 1.0
_UPDATE_SCRIPT = script("update").sha.encode()


class Fault(NamedTuple):
    name: str
    inflict: Callable
    # With both copies of an order gone, promise 5 allows it to be lost or voided.
    may_lose: bool = False
    freezes_web: bool = False
    topology: str = "single"


def freeze(process, arena, seconds):
    with arena.frozen(process):
        time.sleep(seconds)


def kill(program, arena, seconds):
    with arena.killed(program):
        time.sleep(seconds)


def end_web(number, arena, seconds):
    arena.signal("web0", number)
    time.sleep(seconds)


def cut(name, arena, seconds):
    arena.proxies[name].cut()
    time.sleep(seconds)
    arena.proxies[name].mend()


@contextmanager
def backlog(arena):
    """Fills the journal with orders that MySQL has not seen."""
    with arena.killed("worker"):
        time.sleep(BACKLOG_S)
        yield


def with_backlog(harm, arena, seconds):
    with backlog(arena):
        harm(arena, seconds)


def flush(arena, seconds):
    arena.redis.flushall()
    time.sleep(seconds)


def redis_from_an_empty_disk(arena, seconds):
    with arena.killed("wallet-redis"):
        shutil.rmtree(arena.stack.folder / "wallet-redis/appendonlydir")
        time.sleep(seconds / 4)


def redis_from_an_older_disk(arena, seconds):
    """Back so soon that only the run id can give it away."""
    disk, older = (arena.stack.folder / f"wallet-redis/{n}" for n in ("appendonlydir", "older"))
    shutil.copytree(disk, older)
    time.sleep(seconds)
    with arena.killed("wallet-redis"):
        shutil.rmtree(disk)
        older.rename(disk)


def redis_out_of_memory(arena, seconds):
    arena.redis.config_set("maxmemory", 1)
    time.sleep(seconds)
    arena.redis.config_set("maxmemory", 0)


def lose(name, what, marker, share, arena, seconds):
    """Hangs up on a share of the requests that contain `marker`, before or after they ran."""
    proxy, chance = arena.proxies[name], random.Random(seconds).random
    before = proxy.losses
    setattr(proxy, f"loses_{what}", lambda request: marker in request and chance() < share)
    time.sleep(seconds)
    eventually(lambda: proxy.losses > before)
    proxy.mend()


@contextmanager
def poisoned(arena):
    rooms = ", ".join(f"'{room}'" for room in ROOMS[:8])
    arena.on_shards(
        "CREATE TRIGGER poison BEFORE INSERT ON wallet_entry FOR EACH ROW "
        f"IF NEW.journaled AND NEW.room IN ({rooms}) THEN SIGNAL SQLSTATE '45000'; END IF"
    )
    try:
        yield
        eventually(lambda: arena.on_shards("SELECT 1 FROM wallet_deadletter"))
    finally:
        arena.on_shards("DROP TRIGGER poison")
    arena.on_shards("UPDATE wallet_deadletter SET retry_at = UTC_TIMESTAMP()")


def poison(arena, seconds):
    with poisoned(arena):
        time.sleep(seconds)


def evict_wallets(arena, seconds):
    """What a repair does to one wallet, done to all."""
    for prefix in arena.epoch_prefixes():
        for wallet in arena.redis.scan_iter(f"{prefix}w:*", count=1000):
            arena.redis.eval(
                "if redis.call('HGET', KEYS[1], 'loaded') then "
                "redis.call('HSET', KEYS[1], 'stale', 1) end", 1, wallet,
            )  # fmt: skip
    time.sleep(seconds / 2)


def force_direct(arena, seconds):
    assert arena.stack.run("shards", "direct").returncode == 0
    time.sleep(seconds / 2)
    assert arena.stack.run("shards", "auto").returncode == 0


def poison_and_evict(arena, seconds):
    with poisoned(arena):
        time.sleep(seconds)
        evict_wallets(arena, seconds)


def flush_while_web_stalls(arena, seconds):
    with backlog(arena), arena.frozen("web0"):
        flush(arena, 1.5)


def crash_web_and(harm, arena, seconds):
    with backlog(arena):
        arena.signal("web0", signal.SIGKILL)
        harm(arena, seconds)


def stop_web_and_flush(arena, seconds):
    with backlog(arena):
        before = arena.stack.programs.pids()["web0"]
        arena.signal("web0", signal.SIGTERM)
        eventually(lambda: arena.stack.programs.pids().get("web0") != before)
        flush(arena, seconds)


def during(condition, process, harm, arena, seconds):
    with getattr(arena, condition)(process):
        time.sleep(0.5)
        harm(arena, seconds)


def freeze_web_through_a_failover(arena, seconds):
    with backlog(arena), arena.frozen("web0"), arena.frozen("wallet-redis"):
        time.sleep(seconds + 4)


def kill_everything(arena, seconds):
    for process in arena.stack.programs.pids():
        arena.signal(process, signal.SIGKILL)
    time.sleep(seconds)


_PARTS = {
    "worker": "the worker",
    "beat": "beat",
    "wallet-redis": "the wallet Redis",
    "bus-redis": "the bus Redis",
    "mysql": "MySQL",
}

SINGLE = [
    Fault("kill -9 a web process", partial(end_web, signal.SIGKILL)),
    Fault("freeze a web process", partial(freeze, "web0"), freezes_web=True),
    *(Fault(f"kill -9 {name}", partial(kill, part)) for part, name in _PARTS.items()),
    *(Fault(f"freeze {name}", partial(freeze, part)) for part, name in _PARTS.items()),
    Fault("FLUSHALL with a backlog", partial(with_backlog, flush)),
    Fault("Redis back from an empty disk", partial(with_backlog, redis_from_an_empty_disk)),
    Fault("Redis back from an older disk", redis_from_an_older_disk),
    Fault("Redis out of memory", redis_out_of_memory),
    Fault("debits lose their replies", partial(lose, "redis", "reply", b'"gift"', 0.3)),
    Fault("credits do not reach Redis", partial(lose, "redis", "request", _UPDATE_SCRIPT, 1)),
    Fault("commits lose their replies", partial(lose, "shard0", "reply", b"COMMIT", 0.4)),
    Fault("poison entries", poison),
    Fault("one shard cut off", partial(cut, "shard0")),
    Fault("the control database cut off", partial(cut, "control")),
    Fault("every wallet evicted with a backlog", partial(with_backlog, evict_wallets)),
    Fault("staff force direct mode", force_direct),
]

PAIRS = [
    Fault("poison entries + eviction", poison_and_evict),
    Fault("web stopped + FLUSHALL", stop_web_and_flush),
    Fault("web stalled + FLUSHALL", flush_while_web_stalls, freezes_web=True),
    Fault("web killed + direct mode forced", partial(crash_web_and, force_direct)),
    Fault("MySQL killed + FLUSHALL", partial(during, "killed", "mysql", flush)),
    Fault(
        "MySQL frozen + Redis killed",
        partial(during, "frozen", "mysql", partial(kill, "wallet-redis")),
    ),
    Fault(
        "both Redis killed", partial(during, "killed", "bus-redis", partial(kill, "wallet-redis"))
    ),
    Fault("every process killed", kill_everything, freezes_web=True),
    Fault(
        "web killed + Redis killed",
        partial(crash_web_and, partial(kill, "wallet-redis")),
        may_lose=True,
    ),
    Fault("web killed + FLUSHALL", partial(crash_web_and, flush), may_lose=True),
    Fault(
        "web frozen + Redis frozen", freeze_web_through_a_failover, may_lose=True, freezes_web=True
    ),
]
