"""Topologies, many shards, and a move under load: `python -m benchmarks.scaling`."""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import takewhile

from benchmarks.load import run_load
from benchmarks.rig import Window, running_rig, show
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


def header(*columns):
    show(*columns)
    show(*["---"] * len(columns))


def fund(rig, connections=256):
    rig.run_through(rig.top_ups(), connections)
    rig.run_through(rig.wallet_reads(), connections)


def latencies(tally):
    times = (f"{tally.percentile_ms(fraction):,.0f}" for fraction in (0.5, 0.99, 1))
    return (*times, f"{tally.errors} of {tally.answered:,}")


def topologies(options):
    header("Topology", "Confirmed/s", "p50 ms", "p99 ms", "Slowest ms", "Errors")
    for name in TOPOLOGIES:
        with running_rig(users=options.users, rooms=100, workers=2, topology=name, shards=3) as rig:
            fund(rig)
            window = Window(options.seconds, rig.confirmed)
            load = {"connections": 256, "seconds": options.seconds, "on_start": window.start}
            tally = run_load(rig.stack.port, rig.sends(), **load)
            window.join()
            rig.audit()
            show(name, f"{window.per_second:,.0f}", *latencies(tally))


def costs_of(rig, work):
    """CPU of every server and process, and the most connections that MySQL had."""
    cpu, started, connections = rig.cpu_seconds(), time.monotonic(), []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(work)
        while not running.done():
            connections.append(int(rig.query("SHOW STATUS LIKE 'Threads_connected'")[0][1]) - 1)
            time.sleep(1)
    cpu = rig.cpu_seconds() - cpu
    del cpu["load"]
    cpu_ms = 1000 * cpu.total() / (time.monotonic() - started)
    connections.sort()
    return (
        running.result(),
        f"{cpu_ms:,.0f}",
        f"{connections[len(connections) // 2]} / {connections[-1]}",
    )


def many_shards(options):
    header(
        "Shards", "Sends/s", "CPU ms/s", "Connections", "p50 ms", "p99 ms", "Slowest ms", "Errors"
    )
    for shards in options.shards:
        with running_rig(users=options.users // 10, rooms=100, workers=2, shards=shards) as rig:
            fund(rig, connections=8)
            time.sleep(SETTLE_S)
            _, *costs = costs_of(rig, lambda: time.sleep(60))
            show(str(shards), "0", *costs, *[""] * 4)
            for rate in (1, 300):
                load = {"connections": 256, "seconds": options.seconds, "rate": rate}
                tally, *costs = costs_of(
                    rig, partial(run_load, rig.stack.port, rig.sends(), **load)
                )
                show(str(shards), str(rate), *costs, *latencies(tally))
            rig.audit()


def write_history(rig, entries):
    rig.stack.programs.stop("worker")
    command = [sys.executable, "-m", "benchmarks.history"]
    writers = [
        subprocess.Popen([*command, shard, str(entries // 2)], env=rig.stack.process_environment())
        for shard in ("shard0", "shard1")
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    rig.stack.programs.start("worker")
    whole = lambda: rig.bus.scard((rig.bus.get("giftroom:boards") or b"") + b"whole") == 2  # noqa: E731
    eventually(whole, seconds=900)


def show_sizes(rig):
    """Of tables as they have grown, with their indexes and half-filled pages."""
    for thing, tables in TABLES.items():
        rig.query(f"ANALYZE TABLE {', '.join(tables)}", "giftroom_shard0")
        [(size,)] = rig.query(
            "SELECT SUM(data_length + index_length) FROM information_schema.tables "
            "WHERE table_schema = 'giftroom_shard0' "
            f"AND FIND_IN_SET(table_name, '{','.join(tables)}')"
        )
        [(rows,)] = rig.query(f"SELECT COUNT(*) FROM {tables[0]}", "giftroom_shard0")
        print(f"MySQL: {size / rows:,.0f} bytes for each {thing}, of {rows:,}")
    wallets = [key for key, _ in zip(rig.redis.scan_iter("*:w:*"), range(2000), strict=False)]
    sizes = [(rig.redis.memory_usage(key), rig.redis.hlen(key)) for key in wallets]
    size, fields = (sum(column) / len(sizes) for column in zip(*sizes, strict=True))
    print(f"Redis: {size:,.0f} bytes for a cached wallet of {fields:.0f} fields")


def move(options):
    with running_rig(users=options.users, rooms=100, workers=2) as rig:
        write_history(rig, options.entries)
        fund(rig)
        add_shards(rig.stack, 2, {})
        rig.run_through(rig.wallet_reads())
        groups = {"Stay": [], "Move": []}
        for user, token in zip(rig.users, rig.tokens, strict=True):
            groups["Move" if bucket_of(user) >= 512 else "Stay"].append(token)

        def send(goes_on):
            def send_as(tokens):
                sends = takewhile(lambda _: goes_on(), rig.sends(tokens))
                load = {"connections": 500, "seconds": 3600, "rate": options.rate / 2}
                return run_load(rig.stack.port, sends, **load)

            with ThreadPoolExecutor(2) as threads:
                return dict(zip(groups, threads.map(send_as, groups.values()), strict=True))

        before, started = rig.confirmed(), time.monotonic()
        quiet = send(lambda: time.monotonic() < started + options.seconds)
        command, started = start_rebalance(rig.stack), time.monotonic()
        with ThreadPoolExecutor(1) as thread:
            output = thread.submit(command.communicate)
            busy = send(lambda: not output.done())
        print(output.result()[0], f"It took {time.monotonic() - started:.0f} s.", sep="")
        assert command.returncode == 0
        header("Users who", "When", "p50 ms", "p99 ms", "Slowest ms", "Errors")
        for name in groups:
            show(name, "Before", *latencies(quiet[name]))
            show(name, "During", *latencies(busy[name]))
        rig.audit()
        acknowledged = sum(tally.statuses[201] for tally in (*quiet.values(), *busy.values()))
        print(f"A clean audit. {acknowledged:,} acknowledged, {rig.confirmed() - before:,} booked.")
        assert rig.confirmed() - before >= acknowledged
        show_sizes(rig)


def main():
    parts = {"topologies": topologies, "shards": many_shards, "move": move}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--users", type=int, default=30_000)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--shards", type=int, nargs="*", default=[2, 64])
    parser.add_argument("--entries", type=int, default=1_000_000, help="of history, for the move")
    parser.add_argument("--rate", type=int, default=1000, help="sends a second, during the move")
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
