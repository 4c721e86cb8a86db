"""Gifts per second over REST, beside the textbook baseline: `python -m benchmarks.send`."""

import argparse
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from benchmarks.features import cap_everyone, everything_on
from benchmarks.load import run_load
from benchmarks.rig import COINS, Window, running_rig, show

COLUMNS = ("Run", "Confirmed/s", "p50 ms", "p99 ms", "Errors", "Worst drain lag")


def measure(name, port, requests, window, **load):
    tally = run_load(port, requests, seconds=window.seconds, on_start=window.start, **load)
    window.join()
    show(
        name,
        f"{window.per_second:,.0f}",
        f"{tally.percentile_ms(0.5):.0f}",
        f"{tally.percentile_ms(0.99):.0f}",
        f"{tally.errors} of {tally.answered:,}",
        f"{window.worst_lag_s:.2f} s" if window.worst_lag_s else "",
    )
    return tally


def measure_giftroom(rig, name, seconds, seconds_behind, **load):
    prefixes = rig.journal_prefixes()
    window = Window(seconds, rig.confirmed, lambda: rig.drain_lag_s(prefixes))
    confirmed, cpu, scanned = rig.confirmed(), rig.cpu_seconds(), rig.rows_scanned()
    tally = measure(name, rig.stack.port, rig.sends(), window, **load)
    behind_s = seconds_behind()
    cpu = rig.cpu_seconds() - cpu
    print(f"Leaderboards and webhooks had every gift {behind_s:.1f} s after the last.")
    # The optimiser goes wrong only on a table that is growing fast, so no test would see it.
    assert rig.rows_scanned() - scanned < 5 * tally.answered, "some query scans a whole table"
    rig.audit()
    assert rig.journal_prefixes() == prefixes, "an epoch ended during the run"
    assert rig.confirmed() - confirmed >= tally.statuses[201], "an acknowledged gift is missing"
    costs = {part: round(seconds / tally.answered * 1e6) for part, seconds in cpu.most_common()}
    return window.per_second, costs


@contextmanager
def textbook(rig, *, threads, consumers):
    """Runs the baseline on the stack's own servers, in databases of its own."""
    rig.query("DROP DATABASE IF EXISTS textbook")
    rig.query("CREATE DATABASE textbook")
    urls = {
        "DATABASE": rig.identity.database_urls[0].removesuffix("giftroom") + "textbook",
        "WALLET_REDIS": rig.identity.redis_url("wallet-redis").removesuffix("0") + "1",
        "BROKER": rig.identity.redis_url("bus-redis").removesuffix("0") + "1",
    }
    os.environ.update({f"TEXTBOOK_{name}_URL": url for name, url in urls.items()})
    os.environ.update(TEXTBOOK_JWT_SECRET=rig.identity.jwt_secret, C_FORCE_ROOT="1")
    environment = {k: v for k, v in os.environ.items() if k != "DJANGO_SETTINGS_MODULE"}
    fund = f"import sys, benchmarks.textbook as t; t.fund(sys.stdin.read().split(), {COINS})"
    users = "\n".join(rig.users)
    subprocess.run(
        [sys.executable, "-c", fund], input=users, text=True, env=environment, check=True
    )
    with ExitStack() as running:
        listener = running.enter_context(socket.create_server(("127.0.0.1", 0)))
        commands = (
            f"gunicorn benchmarks.textbook -b fd://{listener.fileno()} -w 2 --threads {threads} "
            "--keep-alive 60 --log-level error",
            f"celery -q -A benchmarks.textbook worker -c {consumers} -l error --without-gossip",
        )
        for command in commands:
            process = subprocess.Popen(
                [sys.executable, "-m", *command.split()],
                env=environment,
                pass_fds=[listener.fileno()],
                stdout=subprocess.DEVNULL,
            )
            running.callback(process.wait)
            running.callback(process.terminate)
        time.sleep(4)
        yield listener.getsockname()[1]


def measure_textbook(rig, seconds):
    """The baseline confirms most when its requests leave the worker some CPU, so try several."""

    def confirmed():
        return rig.query("SELECT COUNT(*) FROM textbook.textbook_order")[0][0]

    def settle():
        before = None
        while before != (before := confirmed()):
            time.sleep(0.5)

    def trial(port, connections):
        window = Window(5, confirmed)
        run_load(port, rig.sends(), connections=connections, seconds=5, on_start=window.start)
        window.join()
        settle()
        return window.per_second

    with textbook(rig, threads=8, consumers=4) as port:
        best = max((4, 8, 32), key=lambda connections: trial(port, connections))
        window = Window(seconds, confirmed)
        measure(f"Textbook, {best} connections", port, rig.sends(), window, connections=best)
    return window.per_second


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=100_000)
    parser.add_argument("--rooms", type=int, default=100)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--rates", type=int, nargs="*", default=[5000, 10_000], help="fixed rates")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--cold", action="store_true", help="load no wallet beforehand")
    parser.add_argument("--no-baseline", action="store_true")
    options = parser.parse_args()

    with running_rig(users=options.users, rooms=options.rooms, workers=options.workers) as rig:
        cap_everyone(rig)
        preparation = {"Top-ups": rig.top_ups(), "First balance reads": rig.wallet_reads()}
        for name, requests in list(preparation.items())[: 1 if options.cold else 2]:
            tally = rig.run_through(requests)
            print(f"{name}: {tally.answered / tally.seconds:,.0f}/s", flush=True)
        show(*COLUMNS)
        show(*["---"] * len(COLUMNS))
        with everything_on(rig) as behind:
            run = (options.seconds, behind)
            peak, costs = measure_giftroom(rig, "giftroom, flat out", *run, connections=256)
            for rate in options.rates:
                name = f"giftroom, {rate:,}/s offered"
                measure_giftroom(rig, name, *run, connections=512, rate=rate)
        if not options.no_baseline:
            baseline = measure_textbook(rig, options.seconds)
            print(f"giftroom confirms {peak / baseline:.1f} times as many as the baseline.")
        print(f"CPU microseconds per gift, flat out: {costs}")


if __name__ == "__main__":
    main()
