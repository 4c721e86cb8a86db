"""What it takes to reach a room's viewers, beside stock Channels and Nchan."""

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import cycle, repeat

import httpx

from benchmarks.crowd import watching
from benchmarks.load import percentile_ms, run_load
from benchmarks.peers.running import nchan, stock_channels
from benchmarks.rig import memory_kb, running_rig
from tests.client import eventually

ROOM = "room-0"
SENDERS = 5000
GIFTS_PER_S = 1000


def tap():
    return str(time.time_ns() // 1000)


@contextmanager
def rig_with_patron(users, workers):
    """Yields the rig, and the function that sends a top-tier gift."""
    with running_rig(users=SENDERS, rooms=1, workers=workers) as rig:
        rig.fund()
        # Until every process has started and joined the shards.
        read_all = partial(run_load, rig.http, connections=256, seconds=60)
        eventually(lambda: not read_all(rig.wallet_reads()).errors, 60)
        rig.guests = [rig.platform.token(f"guest-{n}", name=f"Guest {n}") for n in range(users)]
        rocket = rig.platform.new_gift(1000, "fullscreen")
        patrons = cycle([rig.platform.new_viewer(coins=10**9) for _ in range(10)])

        def send_top_tier():
            send = partial(next(patrons).send, ROOM, rocket, key=tap(), combo_id=tap())
            eventually(lambda: send().is_success, 60)

        yield rig, send_top_tier


@contextmanager
def storm(rig, send_top_tier, seconds, top_tier_every_s):
    """Yields a function that waits for the end, and returns the sends' tally and the gifts."""

    def top_tier():
        for _ in range(count := max(1, int(seconds / top_tier_every_s))):
            send_top_tier()
            time.sleep(top_tier_every_s)
        return count

    with ThreadPoolExecutor(2) as threads:
        load = {"connections": 500, "seconds": seconds, "rate": GIFTS_PER_S}
        cheap = threads.submit(run_load, rig.http, rig.sends(combo=tap), **load)
        dear = threads.submit(top_tier)
        yield lambda: (cheap.result(), cheap.result().served + dear.result())


def count_complete(crowd, gifts, viewers):
    """Those who were shown, or told of, exactly what was sent."""
    for _ in range(100):
        if (complete := sum(crowd.ask("count_having", gifts))) == viewers:
            break
        time.sleep(0.25)
    return f"{complete:,} of {viewers:,}"


def measure(report, scaled):
    with rig_with_patron(scaled(10_000), workers=1) as (rig, send_top_tier):
        _fan_out(report, scaled, rig, send_top_tier)
    with rig_with_patron(scaled(10_000), workers=2) as (rig, send_top_tier):
        _tap_to_screen(report, scaled, rig, send_top_tier)
        _reconnecting(report, scaled, rig, send_top_tier)
        _idle_rooms(report, scaled, rig)
    with rig_with_patron(scaled(100_000), workers=8) as (rig, send_top_tier):
        _full_room(report, scaled, rig, send_top_tier)


def _fan_out(report, scaled, rig, send_top_tier):
    with rig.platform.new_viewer().watch(ROOM) as socket:
        send_top_tier()
        sample = socket.next("gifts")

    def publish(client, port):
        sample["events"][0]["combo_id"] = tap()
        frame = json.dumps(sample, separators=(",", ":"))
        client.post(f"http://127.0.0.1:{port}/", content=frame).raise_for_status()

    def run(name, url, pid, send, frames, is_greeted=False):
        empty_kb, viewers = memory_kb(pid), len(rig.guests)
        with watching(repeat(url), rig.guests, is_greeted=is_greeted) as crowd:
            full_kb = memory_kb(pid)
            for sent in range(1, frames + 1):
                time.sleep(0.5)
                send()
                time.sleep(0.3)  # asking would take the crowd's time
                eventually(lambda n=sent: crowd.ask("count_having", n) == [viewers], 120)
            seconds = statistics.median(map(max, crowd.arrivals().values()))
        rates[name] = viewers / seconds
        row(name, rates[name], seconds * 1000, (full_kb - empty_kb) / viewers)

    rates, columns = {}, ("Frames/s", "ms to the last viewer", "KB a viewer")
    with report.table("fan-out", "One process", *columns) as row, httpx.Client(timeout=60) as http:
        web = rig.stack.programs.pids()["web0"]
        run("giftroom", rig.socket_url(ROOM), web, send_top_tier, scaled(15), is_greeted=True)
        for name, peer, frames in (("Nchan", nchan, 15), ("Stock Channels", stock_channels, 3)):
            with peer(rig) as (port, pid):
                url = f"ws://127.0.0.1:{port}/"
                run(name, url, pid, partial(publish, http, port), scaled(frames))
    report.plot("fan-out", "Frames a second to 10,000 viewers, from one process", rates)


def _tap_to_screen(report, scaled, rig, send_top_tier):
    with watching(repeat(rig.socket_url(ROOM)), rig.guests[: scaled(1000)]) as crowd:
        with storm(rig, send_top_tier, scaled(30), top_tier_every_s=0.23) as finish:
            _, gifts = finish()
        complete = count_complete(crowd, gifts, scaled(1000))
        arrivals = crowd.arrivals()
    columns = ("Shown by name", "p50 ms", "p99 ms", "Viewers told of every gift")
    with report.table("tap-to-screen", "Gifts", *columns) as row:
        for name, tiers in {"Top tier": ["top"], "Others": ["low", "mid"]}.items():
            taps = [delays for (tier, _), delays in arrivals.items() if tier in tiers]
            delays = [delay for each in taps for delay in each]
            row(name, len(taps), percentile_ms(delays, 0.5), percentile_ms(delays, 0.99), complete)


def _reconnecting(report, scaled, rig, send_top_tier):
    viewers = len(rig.guests)
    with watching(repeat(rig.socket_url(ROOM)), rig.guests) as crowd:
        with storm(rig, send_top_tier, scaled(20), top_tier_every_s=3) as finish:
            time.sleep(scaled(4))
            crowd.ask("hang_up")
            time.sleep(2)
            started = time.monotonic()
            [(recovered, repeats)] = crowd.ask("resume")
            seconds = time.monotonic() - started
            tally, gifts = finish()
        complete = count_complete(crowd, gifts, viewers)
    columns = ("Seconds", "Second tries", "Told of every gift once", "Sends: p99 ms", "Errors")
    with report.table("reconnecting", "Resumed", *columns) as row:
        row(
            f"{recovered:,} of {viewers:,}", f"{seconds:.1f}", repeats, complete, *tally.summary[1:]
        )


def _idle_rooms(report, scaled, rig):
    rooms = [rig.platform.new_room() for _ in range(scaled(5000))]
    layouts = {
        "No viewers": [],
        f"{len(rooms):,} viewers in one room": [ROOM] * len(rooms),
        f"{len(rooms):,} viewers, each in a room": rooms,
    }
    with report.table("idle-rooms", "Idle", "CPU ms a second, of everything") as row:
        for name, own in layouts.items():
            with watching(map(rig.socket_url, own), rig.guests):
                time.sleep(scaled(5))
                cpu = rig.cpu_seconds()
                time.sleep(seconds := scaled(20))  # one round of pings
                row(name, (rig.cpu_seconds() - cpu).total() * 1000 / seconds)


def _full_room(report, scaled, rig, send_top_tier):
    viewers, empty_kb = len(rig.guests), rig.web_memory_kb()
    with watching(repeat(rig.socket_url(ROOM)), rig.guests) as crowd:
        with storm(rig, send_top_tier, scaled(60), top_tier_every_s=7) as finish:
            tally, gifts = finish()
        complete = count_complete(crowd, gifts, viewers)
        each_kb, dropped = (rig.web_memory_kb() - empty_kb) / viewers, sum(crowd.ask("count_drops"))
        reach_s = [max(delays) for (tier, _), delays in crowd.arrivals().items() if tier == "top"]
    columns = ("Dropped", "KB each", "Told of every gift", "Top tier to all: median s", "Worst s")
    with report.table("full-room", "Sockets", *columns, "Sends: p99 ms", "Errors") as row:
        reach = (f"{figure(reach_s):.1f}" for figure in (statistics.median, max))
        row(viewers, dropped, each_kb, complete, *reach, *tally.summary[1:])
