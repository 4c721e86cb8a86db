"""The admin's pages and jobs on a long ledger: `python -m benchmarks.back_office`."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.rig import show
from giftroom.stack.local import LocalStack
from tests.client import Platform, eventually, query, unique
from tests.staff import Staff, words

TRAIL = """INSERT INTO gifts_staffaction (at, actor, action, subject, reason, details)
    SELECT UTC_TIMESTAMP(), 'someone', 'freeze', CONCAT('user:', seq), 'why', '{}'
    FROM seq_1_to_200000"""
ROOMS = """INSERT INTO gifts_room
    (revision, id, streamer, cohosts, title, core, heat, paused, overlay_digest, demo)
    SELECT 0, CONCAT('room-', seq), CONCAT('host-room-', seq), '[]', '', 0, seq, 0, '', 0
    FROM seq_0_to_4999"""


@contextmanager
def long_lived_stack(data, entries):
    """A folder that has its history already is used as it is."""
    with ExitStack() as cleanup:
        folder = data or Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        stack = LocalStack(folder, port=0, workers=2, demo=True)
        cleanup.callback(stack.stop)
        stack.start_servers()
        stack.start_applications()
        if not entries_in(stack):
            write_history(stack, entries)
        yield stack


def entries_in(stack):
    last = "SELECT last_seq FROM wallet_shardstate"
    return sum(query(url, last)[0][0] for url in stack.identity.database_urls[1:])


def write_history(stack, entries):
    stack.programs.stop("worker")
    command = [sys.executable, "-m", "benchmarks.history"]
    writers = [
        subprocess.Popen([*command, shard, str(entries // 2)], env=stack.process_environment())
        for shard in ("shard0", "shard1")
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    control, *shards = stack.identity.database_urls
    for sql in (TRAIL, ROOMS):
        query(control, sql)
    for url in shards:
        query(url, "TRUNCATE wallet_outboxitem")
    stack.programs.start("worker")


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def day(ago):
    return f"{datetime.now(UTC) - timedelta(ago):%F}"


def time_pages(stack, admin, platform):
    shard = stack.identity.database_urls[1]
    [(order, user)] = query(shard, "SELECT id, user FROM wallet_entry WHERE seq = 60000")
    payment = unique()
    platform.top_up(user, 1, payment_id=payment).raise_for_status()
    whale, refund = "wallets/wallet/?user=whale", "wallets/refund/?user=whale"
    pages = {
        "Django's own password page, for comparison": "password_change/",
        "Search by user, and the wallet": f"wallets/?q={user}",
        "Search by order, and the order": f"wallets/?q={order}",
        "Search by payment, and the top-up": f"wallets/?q={payment}",
        "The busiest wallet": whale,
        "The same, four weeks back": f"{whale}&up_to_day={day(28)}",
        "Preview of its refund for one day": f"{refund}&first={day(28)}&last={day(28)}",
        "The same for five days": f"{refund}&first={day(20)}&last={day(16)}",
        "Overview": "overview/",
        "Rooms": "gifts/room/",
        "Dead letters": "dead-letters/",
        "Daily report": f"daily-report/?day={day(1)}",
        "The busiest streamer's earnings": "earnings/?streamer=host-room-0",
        "The busiest room's leaderboards": "leaderboards/?room=room-0",
        "Audit trail": "gifts/staffaction/",
        "Audit trail, searched": "gifts/staffaction/?q=someone",
    }
    show("Page", "Median ms", "Worst of 20")
    for name, path in pages.items():
        show_runs(name, partial(admin.get, path))


def has_leaderboards(platform):
    time.sleep(0.5)
    return platform.get("rooms/room-0/leaderboard").is_success


def time_calls(platform):
    caps = {"daily": {"diamond": 10**9}, "monthly": {"diamond": 10**9}}
    calls = {
        "GET leaderboard": lambda: platform.get("rooms/room-0/leaderboard?user=whale"),
        "GET earnings": lambda: platform.get("streamers/host-room-0/earnings"),
        "GET statement of a streamer": lambda: platform.get("streamers/host-room-0/statement"),
        "GET 1,000 events": lambda: platform.get(f"events?since={day(9)}T00:00:00Z"),
        "PUT limits of the busiest wallet": lambda: platform.put("users/whale/limits", caps),
    }
    for name, call in calls.items():
        show_runs(name, call)
    platform.put("users/whale/limits", {})


def show_runs(name, call):
    runs = [timed(lambda: call().raise_for_status())[0] * 1000 for _ in range(20)]
    show(name, f"{statistics.median(runs):.0f}", f"{max(runs):.0f}")


def memory_mb(stack):
    pids = [pid for name, pid in stack.programs.pids().items() if name.startswith("web")]
    lines = [line for pid in pids for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return max(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) // 1024


def time_jobs(stack, admin):
    def export():
        where = {"what": "ledger", "first": day(31), "last": day(0)}
        with admin.http.stream("GET", "exports/", params=where) as response:
            return sum(chunk.count(b"\n") for chunk in response.iter_bytes()) - 1

    def finish(page, text):
        eventually(lambda: time.sleep(0.2) or text in words(admin.get(str(page.url))), 1800)

    before = memory_mb(stack)
    seconds, rows = timed(export)
    assert rows == entries_in(stack)
    show(f"Export of {rows:,} entries", f"{seconds:.0f} s", f"{before} to {memory_mb(stack)} MB")

    preview = admin.get("wallets/refund/", user="whale", first=day(20), last=day(16))
    if "nothing to refund" not in words(preview):
        asked = admin.submit(preview, reason="a benchmark")
        colleague, approval = (
            Staff(stack, "demo-support"),
            str(asked.url).replace("/change/", "/approve/"),
        )
        seconds, _ = timed(lambda: finish(colleague.post(approval), "Done"))
        show(
            f"Refund of {words(preview).split('Orders ')[1].split()[0]} orders", f"{seconds:.1f} s"
        )

    for name, fields in {"whole": {"full": "on"}, "hourly": {}}.items():
        page = admin.post("ops/reconciliation/run/", **fields)
        seconds, _ = timed(lambda p=page: finish(p, "The books hold"))
        show(f"Reconciliation, {name}", f"{seconds:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=5_000_000)
    parser.add_argument("--data", type=Path, help="keep the stack here, to run it again")
    parser.add_argument("--pages-only", action="store_true")
    options = parser.parse_args()

    with (
        long_lived_stack(options.data, options.entries) as stack,
        Platform(stack.description()) as platform,
    ):
        admin = Staff(stack)
        added_up = "SELECT COALESCE(SUM(seq), 0) FROM ops_turnovermark"
        control, entries = stack.identity.database_urls[0], entries_in(stack)
        seconds, _ = timed(
            lambda: eventually(lambda: query(control, added_up)[0][0] >= entries, 900)
        )
        show(f"Adding {entries:,} entries up for the daily report", f"{seconds:.0f} s")
        seconds, _ = timed(lambda: eventually(lambda: has_leaderboards(platform), 1800))
        show("Rebuilding the leaderboards, after that", f"{seconds:.0f} s")
        time_pages(stack, admin, platform)
        time_calls(platform)
        if not options.pages_only:
            time_jobs(stack, admin)


if __name__ == "__main__":
    main()
