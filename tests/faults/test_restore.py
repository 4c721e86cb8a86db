"""The backup and restore that docs/operating.md describes, step by step."""

import os
import re
import subprocess

import pytest

from giftroom.stack.servers import find_program
from tests.client import query
from tests.faults.arena import PRICE, ROOMS
from tests.stack import assert_audit_passes

pytestmark = pytest.mark.heavy


def client_tool(arena, names, *arguments, given=None):
    identity = arena.stack.identity
    server = ["--host=127.0.0.1", f"--port={identity.ports['mysql']}", "--user=giftroom"]
    return subprocess.run(
        [find_program(*names), "--no-defaults", *server, *arguments],
        env={**os.environ, "MYSQL_PWD": identity.password},
        input=given,
        stdout=subprocess.PIPE,
        check=True,
    ).stdout


def back_up(arena):
    options = ["--single-transaction", "--master-data=2", "--hex-blob", "--databases"]
    databases = ["giftroom", "giftroom_shard0", "giftroom_shard1"]
    return client_tool(arena, ("mariadb-dump", "mysqldump"), *options, *databases)


def changes_since(arena, backup):
    file, position = re.search(rb"_LOG_FILE='(.+?)', \w+_LOG_POS=(\d+)", backup).groups()
    options = ["--read-from-remote-server", "--to-last-log", b"--start-position=" + position]
    return client_tool(arena, ("mariadb-binlog", "mysqlbinlog"), *options, file)


@pytest.mark.parametrize(("with_binlog", "gifts_left"), [(True, 12), (False, 9)])
def test_after_a_restore_redis_is_rebuilt_from_mysql(arena, with_binlog, gifts_left):
    platform, programs = arena.platform, arena.stack.programs
    viewers = [platform.new_viewer(coins=10 * PRICE) for _ in range(6)]
    first_orders = [viewer.send(ROOMS[0], "rose", key="k").json() for viewer in viewers]
    arena.wait_until_at_rest()
    backup = back_up(arena)
    for viewer in viewers:
        platform.top_up(viewer.id, 5 * PRICE)
        viewer.send(ROOMS[0], "rose", quantity=2)
    arena.wait_until_at_rest()

    for program in ("web", "worker"):
        programs.stop(program)
    changes = changes_since(arena, backup) if with_binlog else b""
    for shard in (0, 1):
        query(arena.control_url, f"DROP DATABASE giftroom_shard{shard}")
    client_tool(arena, ("mariadb", "mysql"), "--binary-mode", given=backup + changes)
    assert arena.stack.run("shards", "rebuild").returncode == 0
    for program in ("worker", "web"):
        programs.start(program)
    arena.wait_until_at_rest()

    assert [viewer.balance() for viewer in viewers] == [gifts_left * PRICE] * 6
    assert [viewer.send(ROOMS[0], "rose", key="k").json() for viewer in viewers] == first_orders
    assert_audit_passes(arena.stack)
