"""Topologies, many shards, and a move under load."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import takewhile

from benchmarks.load import LATENCY_COLUMNS, run_load
from benchmarks.rig import Window, running_rig
from giftroom.stack.topologies import TOPOLOGIES
from tests.client import eventually
from tests.faults.growing import add_shards, start_rebalance
from wallet.transfers import bucket_of

# Longer than it takes an unused link, pool and worker thread to let go.
SETTLE_S = 45
TABLES = {
    "wallet": ("wallet_wallet", "wallet_tally"),
    "entry": ("wallet_entry",),
    "payment": ("wallet_paymentclaim",),
}


def fund(rig, connections=256):
    rig.fund()
    rig.run_through(rig.wallet_reads(), connections)


def topologies(report, scaled):
    with report.table("topologies", "Redis", "Confirmed/s", *LATENCY_COLUMNS) as row:
        for name in TOPOLOGIES:
            with running_rig(users=scaled(30_000), rooms=100, topology=name, shards=3) as rig:
                fund(rig)
                window = Window(scaled(30), rig.confirmed)
                load = {"connections": 256, "seconds": window.seconds, "on_start": window.start}
                tally = run_load(rig.http, rig.sends(), **load)
                window.join()
                rig.run("audit")
                row(name.title(), window.per_second, *tally.summary)


def costs_of(rig, work):
    """CPU of every server and process, and the usual number of connections that MySQL had."""
    cpu, started, connections = rig.cpu_seconds(), time.monotonic(), []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        while not running.done():
            connections.append(int(rig.query("SHOW STATUS LIKE 'Threads_connected'")[0][1]) - 1)
            time.sleep(1)
    cpu = rig.cpu_seconds() - cpu
    del cpu["load"]
    cpu_ms = 1000 * cpu.total() / (time.monotonic() - started)
    return running.result(), cpu_ms, statistics.median(connections)


def many_shards(report, scaled):
    columns = ("Sends/s", "CPU ms a second", "Connections", *LATENCY_COLUMNS)
    with report.table("shards", "Shards", *columns) as row:
        for shards in (2, scaled(64)):
            with running_rig(users=3000, rooms=100, shards=shards) as rig:
                fund(rig, connections=8)
                time.sleep(scaled(SETTLE_S))
                _, *costs = costs_of(rig, lambda: time.sleep(scaled(60)))
                row(shards, 0, *costs, *[""] * len(LATENCY_COLUMNS))
                for rate in (1, 300):
                    load = {"connections": 256, "seconds": scaled(30), "rate": rate}
                    tally, *costs = costs_of(rig, partial(run_load, rig.http, rig.sends(), **load))
                    row(shards, rate, *costs, *tally.summary)
                rig.run("audit")


def show_sizes(rig):
    """Of tables as they have grown, with their indexes and half-filled pages."""
    for thing, tables in TABLES.items():
        rig.query(f"ANALYZE TABLE {', '.join(tables)}", 1)
        [(size,)] = rig.query(
            "SELECT SUM(data_length + index_length) FROM information_schema.tables "
            "WHERE table_schema = 'giftroom_shard0' "
            f"AND FIND_IN_SET(table_name, '{','.join(tables)}')"
        )
        [(rows,)] = rig.query(f"SELECT COUNT(*) FROM {tables[0]}", 1)
        print(f"MySQL: {size / rows:,.0f} bytes for each {thing}, of {rows:,}")
    wallets = [key for key, _ in zip(rig.redis.scan_iter("*:w:*"), range(2000), strict=False)]
    sizes = [(rig.redis.memory_usage(key), rig.redis.hlen(key)) for key in wallets]
    size, fields = (sum(column) / len(sizes) for column in zip(*sizes, strict=True))
    print(f"Redis: {size:,.0f} bytes for a cached wallet of {fields:.0f} fields")


def move(report, scaled):
    with running_rig(users=scaled(30_000), rooms=100) as rig:
        rig.fill_shards("history", scaled(1_000_000))
        eventually(lambda: rig.boards_have(rig.confirmed()), 900)
        rig.run_through(rig.top_ups())
        add_shards(rig.stack, 2, {})
        rig.run_through(rig.wallet_reads())
        groups = {"Stay": [], "Move": []}
        for user, token in zip(rig.users, rig.tokens, strict=True):
            groups["Move" if bucket_of(user) >= 512 else "Stay"].append(token)

        def send(goes_on):
            def send_as(tokens):
                sends = takewhile(lambda _: goes_on(), rig.sends(tokens))
                load = {"connections": 500, "seconds": 3600, "rate": 500}
                return run_load(rig.http, sends, **load)

            with ThreadPoolExecutor(2) as threads:
                return dict(zip(groups, threads.map(send_as, groups.values()), strict=True))

        before, started = rig.confirmed(), time.monotonic()
        quiet = send(lambda: time.monotonic() < started + scaled(30))
        command, started = start_rebalance(rig.stack), time.monotonic()
        with ThreadPoolExecutor(1) as thread:
            output = thread.submit(command.communicate)
            busy = send(lambda: not output.done())
        print(output.result()[0])
        assert command.returncode == 0
        with report.table(
            "move", "Users who", "When", "Seconds", *LATENCY_COLUMNS, "Slowest ms"
        ) as row:
            for name in groups:
                for when, tally in {"Before": quiet[name], "During": busy[name]}.items():
                    row(name, when, tally.seconds, *tally.summary, tally.percentile_ms(1))
        rig.run("audit")
        acknowledged = sum(tally.statuses[201] for tally in (*quiet.values(), *busy.values()))
        print(f"A clean audit. {acknowledged:,} acknowledged, {rig.confirmed() - before:,} booked.")
        assert rig.confirmed() - before >= acknowledged
        show_sizes(rig)
