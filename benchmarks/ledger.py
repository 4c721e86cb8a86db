"""The admin's pages, calls and jobs, on a ledger and on one ten times as long."""

import statistics
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks.rig import running_rig
from tests.client import eventually, unique
from tests.staff import Staff, words

TRAIL = """INSERT INTO gifts_staffaction (at, actor, action, subject, reason, details)
    SELECT UTC_TIMESTAMP(), 'someone', 'freeze', CONCAT('user:', seq), 'why', '{}'
    FROM seq_1_to_200000"""
ROOMS = """INSERT INTO gifts_room
    (revision, id, streamer, cohosts, title, core, heat, paused, overlay_digest, demo)
    SELECT 0, CONCAT('room-', seq), CONCAT('host-room-', seq), '[]', '', 0, seq, 0, '', 0
    FROM seq_0_to_4999"""


def measure(report, scaled):
    sizes = scaled(500_000), scaled(5_000_000)
    look_ups, jobs = defaultdict(list), defaultdict(list)
    for entries in sizes:
        with running_rig(users=0, rooms=0, demo=True) as rig:
            rig.query(TRAIL)
            rig.query(ROOMS)
            admin = Staff(rig.stack)
            rig.fill_shards("history", entries)
            for name, seconds in _catching_up(rig):
                jobs[name].append(seconds)
            for name, call in (_pages(rig, admin) | _calls(rig)).items():
                runs = [timed(lambda call=call: call().raise_for_status()) for _ in range(20)]
                look_ups[name].append(1000 * statistics.median(runs))
            for name, seconds in _jobs(rig, admin):
                jobs[name].append(seconds)
    columns = *(f"{entries:,} entries" for entries in sizes), "Times as long"
    for table, title, times in (("look-ups", "Median ms", look_ups), ("jobs", "Seconds", jobs)):
        with report.table(table, title, *columns) as row:
            for name, (short, long) in times.items():
                row(name, *(f"{figure:,.1f}" for figure in (short, long, long / short)))


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def until(condition):
    eventually(lambda: time.sleep(0.2) or condition(), 1800)


def day(ago):
    return f"{datetime.now(UTC) - timedelta(ago):%F}"


def _catching_up(rig):
    """The worker has just started, and does both at once."""
    started, entries = time.perf_counter(), rig.confirmed()
    until(lambda: rig.query("SELECT COALESCE(SUM(seq), 0) FROM ops_turnovermark")[0][0] >= entries)
    yield "Adding the daily report up afresh", time.perf_counter() - started
    until(lambda: rig.boards_have(entries))
    yield "Rebuilding the leaderboards", time.perf_counter() - started


def _pages(rig, admin):
    [(order, user)] = rig.query("SELECT id, user FROM wallet_entry ORDER BY seq DESC LIMIT 1", 1)
    rig.platform.top_up(user, 1, payment_id=(payment := unique())).raise_for_status()
    whale, refund = "wallets/wallet/?user=whale", "wallets/refund/?user=whale"
    pages = {
        "Django's own password page, for comparison": "password_change/",
        "Search by user": f"wallets/?q={user}",
        "Search by order": f"wallets/?q={order}",
        "Search by payment": f"wallets/?q={payment}",
        "The busiest wallet": whale,
        "The same, two weeks back": f"{whale}&up_to_day={day(14)}",
        "Preview of its refund for a day": f"{refund}&first={day(9)}&last={day(9)}",
        "Overview": "overview/",
        "Rooms": "gifts/room/",
        "Daily report": f"daily-report/?day={day(1)}",
        "The busiest streamer's earnings": "earnings/?streamer=host-room-0",
        "The busiest room's leaderboards": "leaderboards/?room=room-0",
        "Audit trail, searched": "gifts/staffaction/?q=someone",
    }
    return {name: partial(admin.get, path) for name, path in pages.items()}


def _calls(rig):
    platform, caps = rig.platform, {"daily": {"diamond": 10**9}, "monthly": {"diamond": 10**9}}
    orders = iter(platform.get("orders?user=whale").json()["results"])
    return {
        "`GET` the busiest wallet's orders": lambda: platform.get("orders?user=whale"),
        "`GET` its statement": lambda: platform.get("users/whale/statement"),
        "`POST` a top-up to it": lambda: platform.top_up("whale", 1),
        "`POST` a refund to it": lambda: platform.refund(next(orders)["id"]),
        "`GET` a leaderboard": lambda: platform.get("rooms/room-0/leaderboard?user=whale"),
        "`GET` earnings": lambda: platform.get("streamers/host-room-0/earnings"),
        "`GET` a streamer's statement": lambda: platform.get("streamers/host-room-0/statement"),
        "`GET` 1,000 events": lambda: platform.get(f"events?since={day(9)}T00:00:00Z"),
        "`PUT` caps on the busiest wallet": lambda: platform.put("users/whale/limits", caps),
    }


def _jobs(rig, admin):
    def export():
        where = {"what": "ledger", "first": day(31), "last": day(0)}
        with admin.http.stream("GET", "exports/", params=where) as response:
            rows = sum(chunk.count(b"\n") for chunk in response.iter_bytes()) - 1
        assert rows == rig.confirmed()

    def finish(page, text):
        until(lambda: text in words(admin.get(str(page.url))))

    def reconcile(**fields):
        finish(admin.post("ops/reconciliation/run/", **fields), "The books hold")

    rig.platform.put("users/whale/limits", {})
    yield "Exporting the whole ledger", timed(export)
    preview = admin.get("wallets/refund/", user="whale", first=day(20), last=day(16))
    approval = str(admin.submit(preview, reason="a benchmark").url).replace("/change/", "/approve/")
    approve = partial(Staff(rig.stack, "demo-support").post, approval)
    yield "Refunding five days of the busiest wallet", timed(lambda: finish(approve(), "Done"))
    yield "Reconciling the whole ledger", timed(lambda: reconcile(full="on"))
    yield "The hourly reconciliation", timed(reconcile)
