"""Two shards become four under load, with a fault at the worst moment."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial

from tests.client import eventually, query
from tests.faults.faults import Fault, flush, kill

STALL_ARRIVAL = (
    "CREATE TRIGGER stall BEFORE UPDATE ON wallet_arrival FOR EACH ROW "
    "SET @slept = IF(NEW.is_complete, SLEEP(1), 0)"
)


def add_shards(stack, count, settings):
    """The steps of docs/scaling.md, up to the move."""
    identity, programs = stack.identity, stack.programs
    identity.shards += count
    for name in identity.databases[-count:]:
        query(identity.database_urls[0], f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
    stack.write_environment(settings)
    assert stack.run("migrate").returncode == 0
    programs.stop("worker")
    programs.start("worker")
    newest, members = identity.database_urls[-1], "SELECT COUNT(*) FROM wallet_member"
    for number in range(stack.workers):
        os.kill(programs.pids()[f"web{number}"], signal.SIGTERM)
        eventually(lambda n=number: query(newest, members)[0][0] > n, seconds=60)


def start_rebalance(stack, *arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "giftroom", "rebalance", *arguments],
        env=stack.process_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@contextmanager
def rebalancing(arena):
    command = start_rebalance(arena.stack)
    try:
        yield command
        output, _ = command.communicate(timeout=120)
    finally:
        command.kill()
    is_outage = "out of reach" in output or "in direct mode" in output
    assert command.returncode in (0, -signal.SIGKILL) or is_outage, output


def wait_for(arena, condition):
    eventually(lambda: arena.on_shards(f"SELECT 1 FROM wallet_shardstate WHERE {condition}"), 60)


def grow(harm, arena, seconds):
    add_shards(arena.stack, 2, arena.settings)
    harm(arena, seconds)
    arena.wait_until_normal()
    assert arena.stack.run("rebalance").returncode == 0
    assert sorted(Counter(arena.owners().values()).values()) == [256] * 4
    time.sleep(1)


def kill_while(condition, arena, seconds):
    with rebalancing(arena) as command:
        wait_for(arena, condition)
        command.kill()
    # The worker ends a pause that its command has left behind.
    eventually(
        lambda: set(arena.on_shards("SELECT paused_until_ms FROM wallet_shardstate")) == {(0,)}
    )


def kill_between_the_shards(arena, seconds):
    """The source has let go and the target has not taken over, which the worker must finish."""
    query(arena.shard_urls[2], STALL_ARRIVAL)
    with rebalancing(arena) as command:
        wait_for(arena, "JSON_LENGTH(buckets) = 256 AND leaving_for != ''")
        command.kill()
    query(arena.shard_urls[2], "DROP TRIGGER stall")
    eventually(lambda: len(arena.owners()) == 1024)


def in_the_pause(harm, arena, seconds):
    with rebalancing(arena):
        wait_for(arena, "paused_until_ms")
        harm(arena, seconds)


def with_a_stale_web_process(arena, seconds):
    """It wakes with requests in hand, and a map on which the buckets have not moved."""
    with rebalancing(arena):
        wait_for(arena, "leaving_for != ''")
        with arena.frozen("web0"):
            wait_for(arena, "name = 'shard2' AND JSON_LENGTH(buckets)")
            time.sleep(0.5)


def in_direct_mode(arena, seconds):
    for shard in ("shard0", "shard2"):
        assert arena.stack.run("shards", "direct", "--shard", shard).returncode == 0
    with rebalancing(arena):
        pass
    assert arena.stack.run("shards", "auto").returncode == 0


def _growth(name, harm, **options):
    return Fault(f"growing: {name}", partial(grow, harm), topology="growing", **options)


GROWTH = [
    _growth("no fault", lambda arena, seconds: None),
    _growth("in direct mode", in_direct_mode),
    _growth("kill -9 the command as it copies", partial(kill_while, "leaving_for != ''")),
    _growth("kill -9 the command in the pause", partial(kill_while, "paused_until_ms")),
    _growth("kill -9 the command in the handover", kill_between_the_shards),
    _growth("FLUSHALL in the pause", partial(in_the_pause, flush)),
    _growth("kill -9 MySQL in the pause", partial(in_the_pause, partial(kill, "mysql"))),
    _growth("a web process sleeps through it", with_a_stale_web_process, freezes_web=True),
]
