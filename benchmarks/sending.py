"""Gifts a second, over REST and over sockets, beside the peers. Then a backlog, and reads."""

import statistics
import tempfile
import time
from functools import partial
from itertools import cycle
from pathlib import Path

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from benchmarks.features import cap_everyone, everything_on
from benchmarks.load import LATENCY_COLUMNS, over_http, percentile_ms, request, run_load
from benchmarks.peers.running import django_peers
from benchmarks.rig import Window, running_rig
from benchmarks.sockets import over_sockets
from tests.client import eventually

PEERS = {
    "Textbook": ("Textbook", "textbook_order"),
    "`SELECT … FOR UPDATE`": ("SelectForUpdate", "textbook_order"),
    "django-hordak": ("Hordak", "hordak_transaction"),
}
PARTS = {
    "web": "Web",
    "mysql": "MySQL",
    "worker": "Worker",
    "wallet-redis": "Wallet Redis",
    "bus-redis": "Bus",
    "load": "Load generator",
}


class Sends:
    """One run, which ends when leaderboards and webhooks have every gift."""

    def __init__(self, rig, catch_up, connect, requests, seconds, **load):
        prefixes = rig.journal_prefixes()
        window = Window(seconds, rig.confirmed, lambda: rig.drain_lag_s(prefixes))
        confirmed, scanned, cpu = rig.confirmed(), rig.rows_scanned(), None

        def start():
            nonlocal cpu
            cpu = rig.cpu_seconds()
            window.start()

        self.tally = tally = run_load(connect, requests, seconds=seconds, on_start=start, **load)
        window.join()
        catch_up()
        cpu = rig.cpu_seconds() - cpu
        # The optimiser goes wrong only on a table that is growing fast, so no test would see it.
        assert rig.rows_scanned() - scanned < 20 * tally.served + 100_000, "a table is scanned"
        assert rig.journal_prefixes() == prefixes, "an epoch ended during the run"
        assert rig.confirmed() - confirmed >= tally.served, "an acknowledged gift is missing"
        self.per_second, self.worst_lag_s = window.per_second, window.worst_lag_s
        self.yardstick_us = statistics.mean(window.yardsticks_us)
        self.cpu_us = [cpu[part] / tally.served * 1e6 for part in PARTS]

    @property
    def cells(self):
        return self.per_second, *self.tally.summary, f"{self.worst_lag_s:.1f}", self.yardstick_us


def measure(report, scaled):
    with running_rig(users=scaled(100_000), rooms=100) as rig:
        cap_everyone(rig)
        rig.fund()
        with everything_on(rig) as catch_up:
            catch_up()
            sends = partial(Sends, rig, catch_up)
            flat_out = _sends(report, scaled, rig, sends)
            _one_streamer(report, scaled, rig, sends)
            _overload(report, scaled, rig, sends)
        rig.platform.put("webhooks/benchmark", {"url": "http://127.0.0.1/", "active": False})
        _reads(report, scaled, rig)
        _beside_peers(report, scaled, rig, flat_out)
        _backlog(report, scaled, rig)
        rig.run("audit")


def _evening(rig):
    """A minute's sends: one each from four users in five, and five each from the others."""
    taps = [token for n, token in enumerate(rig.tokens) for _ in range(1 if n % 5 else 5)]
    rig.random.shuffle(taps)
    rooms = dict(zip(rig.tokens, cycle(rig.rooms)))
    return [rig.send(token, rooms[token]) for token in taps]


def _sends(report, scaled, rig, sends):
    seconds, flat_out = scaled(60), {}
    columns = ("Confirmed/s", *LATENCY_COLUMNS, "Worst drain lag, s", "Yardstick")
    with report.table("sends", "Run", *columns) as row:
        evening = _evening(rig)
        run = sends(rig.http, evening, seconds, connections=2000, rate=len(evening) / seconds)
        row("A real evening, all cold", *run.cells)
        flat_out["REST"] = sends(rig.http, rig.sends(), seconds, connections=256)
        row("REST, flat out", *flat_out["REST"].cells)
        run = sends(rig.http, rig.sends(), seconds, connections=2000, rate=5000)
        row("REST, 5,000/s offered", *run.cells)
        rig.platform.change("UPDATE gifts_policy SET sends_per_user_minute = 3000")
        for count in (scaled(1000), scaled(10_000)):
            load = {"connections": count, "at_once": min(count, 256)}
            run = flat_out[f"{count:,} sockets"] = sends(
                over_sockets(rig), rig.socket_sends(), seconds, **load
            )
            row(f"{count:,} sockets, flat out", *run.cells)
        rig.platform.change("UPDATE gifts_policy SET sends_per_user_minute = 60")
    with report.table("cpu", "CPU µs for each gift", *PARTS.values()) as row:
        for name, run in flat_out.items():
            row(name, *run.cpu_us)
    return {f"giftroom, {name}": run.per_second for name, run in flat_out.items()}


def _one_streamer(report, scaled, rig, sends):
    """In turns, since the machine's speed drifts."""
    rates = {"100 streamers": [], "One streamer": []}
    for _ in range(4):
        for rooms, own in zip((rig.rooms, rig.rooms[:1]), rates.values(), strict=True):
            tally = sends(rig.http, rig.sends(rooms=rooms), scaled(5), connections=256).tally
            own.append(tally.served / tally.seconds)
    with report.table("one-streamer", "Gifts go to", "Gifts/s") as row:
        for name, own in rates.items():
            row(name, sum(own) / len(own))


def _overload(report, scaled, rig, sends):
    columns = ("Confirmed/s", "p99 ms of a gift", "Refused", "p99 ms of a refusal", "Web MB after")
    with report.table("overload", "Offered", *columns, "Yardstick") as row:

        def add(name, run):
            tally = run.tally
            refusals = percentile_ms(tally.refusal_latencies, 0.99) if tally.errors else ""
            assert set(+tally.statuses) <= {201, 429, 503}, tally.statuses
            cells = tally.percentile_ms(0.99), f"{tally.errors / tally.statuses.total():.0%}"
            row(
                name, run.per_second, *cells, refusals, rig.web_memory_kb() / 1024, run.yardstick_us
            )

        add("Flat out", peak := sends(rig.http, rig.sends(), scaled(15), connections=256))
        rate = 2 * peak.per_second
        add("Twice that", sends(rig.http, rig.sends(), scaled(30), connections=4000, rate=rate))


def _reads(report, scaled, rig):
    def reading(path):
        choose = rig.random.choice
        while True:
            yield request("GET", "/api/v1/" + path.format(choose(rig.rooms)), choose(rig.tokens))

    calls = {
        "Balance": reading("wallet"),
        "Catalogue": reading("gifts"),
        "Leaderboard: 50 places and one's own": reading("rooms/{}/leaderboard?period=all"),
        "Order history": reading("orders"),
        "Top-up": rig.top_ups(),
    }
    with report.table("reads", "Call", "Answers/s", *LATENCY_COLUMNS) as row:
        for name, requests in calls.items():
            tally = run_load(rig.http, requests, connections=128, seconds=scaled(10))
            row(name, tally.served / tally.seconds, *tally.summary)


def _beside_peers(report, scaled, rig, flat_out):
    """A peer may confirm most when its requests leave it some CPU, so each gets its best load."""

    def run(port, view, table, connections, seconds):
        def confirmed():
            return rig.query(f"SELECT COUNT(*) FROM peers.{table}")[0][0]

        window, before = Window(seconds, confirmed), None
        load = {"connections": connections, "seconds": seconds, "on_start": window.start}
        tally = run_load(over_http(port), rig.sends(api=f"/{view}"), **load)
        window.join()
        while before != (before := confirmed()):
            time.sleep(0.5)
        return window.per_second, *tally.summary, statistics.mean(window.yardsticks_us)

    rates, columns = dict(flat_out), ["Yardstick", *(f"{name}: times" for name in flat_out)]
    with (
        django_peers(rig) as port,
        report.table("peers", "Peer", "Confirmed/s", *LATENCY_COLUMNS, *columns) as row,
    ):
        for name, peer in PEERS.items():
            best = max((4, 8, 32), key=lambda n, peer=peer: run(port, *peer, n, scaled(3))[0])
            rate, *cells = run(port, *peer, best, scaled(15))
            rates[name.strip("`")] = rate
            row(name, rate, *cells, *(f"{own / rate:.1f}" for own in flat_out.values()))
    report.plot("sends", "Gifts confirmed in MySQL, a second", rates)


def _backlog(report, scaled, rig):
    count, before = scaled(1_000_000), rig.confirmed()
    rig.fill_shards("backlog", count)
    eventually(lambda: rig.confirmed() > before, 60)
    started = time.monotonic()
    eventually(lambda: time.sleep(0.1) or rig.confirmed() == before + count, 900)
    with report.table("backlog", "Backlog", "Seconds to drain", "Orders/s") as row:
        row(count, seconds := time.monotonic() - started, count / seconds)


def measure_untuned(report, scaled):
    """Each input beside the usual one, in turns. The first use of a token is part of it."""
    private = ec.generate_private_key(ec.SECP256R1())
    public = private.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    with tempfile.TemporaryDirectory() as folder:
        (pem := Path(folder) / "public.pem").write_bytes(public)
        settings = {"GIFTROOM_JWT_PUBLIC_KEYS": str(pem)}
        with running_rig(users=scaled(10_000), rooms=100, settings=settings) as rig:
            _untuned(report, scaled, rig, jwt.Key.load(private, "ES256"))


def _untuned(report, scaled, rig, private_key):
    currencies = [f"coin-{number}" for number in range(20)]
    for name in currencies:
        rig.platform.put(f"currencies/{name}", {}).raise_for_status()
        gift = {"name": name, "price": 1, "lane": "combo", "currency": name}
        rig.platform.put(f"gifts/{name}", gift).raise_for_status()
    rig.fund(["diamond"])
    rig.run_through(rig.wallet_reads())
    secret, usual_mix = jwt.Key.load(rig.identity.jwt_secret, "HS256"), rig.gift_mix

    def run(key, mix, **looks):
        rig.sign_in(key, lambda n: {"name": f"Viewer {n}", "jti": str(time.time()), **looks})
        rig.gift_mix = mix
        tally = run_load(rig.http, rig.sends(), connections=256, seconds=scaled(15))
        eventually(lambda: rig.drain_lag_s(rig.journal_prefixes()) == 0, 60)
        return tally.served / tally.seconds, *tally.summary

    with report.table("untuned", "Input", "Gifts/s", *LATENCY_COLUMNS) as row:
        row("The usual", *run(secret, usual_mix))
        row("Long names and avatars", *run(secret, usual_mix, name="长" * 100, avatar="/" * 500))
        row("ES256 tokens", *run(private_key, usual_mix))
        rig.fund(currencies)
        row("20 currencies in every wallet", *run(secret, currencies))
        row("The usual, again", *run(secret, usual_mix))
    rig.run("audit")
