"""A private stack with funded users, and the instruments that read it."""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import threading
import time
import timeit
import uuid
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import jwt
import redis

from benchmarks.load import over_http, request, run_load
from giftroom.stack.local import LocalStack
from tests.client import Platform, at_once, query

COINS = 1_000_000
GIFTS = {"heart": (1, "combo"), "rose": (10, "combo"), "star": (100, "banner")}
GIFT_MIX = ["heart"] * 16 + ["rose"] * 3 + ["star"]


@contextmanager
def running_rig(*, users, rooms, workers=2, demo=False, settings=(), **shape):
    # Each socket takes a file, here and in every process that starts from here.
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with tempfile.TemporaryDirectory(prefix="giftroom-benchmark-") as folder:
        stack = LocalStack(Path(folder), port=0, workers=workers, demo=demo, **shape)
        try:
            stack.start_servers()
            stack.start_applications(
                {"GIFTROOM_WEBHOOK_NETWORKS": "127.0.0.1/32", **dict(settings)}
            )
            rig = Rig(stack, users, rooms)
            with rig.platform:
                yield rig
        finally:
            stack.stop()


def memory_kb(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0])


class Rig:
    def __init__(self, stack, users, rooms):
        self.stack = stack
        self.identity = identity = stack.identity
        self.random = random.Random(1)
        self.users = [str(uuid.UUID(int=self.random.getrandbits(128))) for _ in range(users)]
        self.rooms = [f"room-{number}" for number in range(rooms)]
        self.sign_in(jwt.Key.load(identity.jwt_secret, "HS256"), lambda n: {"name": f"Viewer {n}"})
        self.redis = redis.Redis.from_url(stack.description()["wallet_redis_url"])
        self.bus = redis.Redis.from_url(identity.redis_url("bus-redis"))
        self.http = over_http(stack.port)
        self.platform = platform = Platform(stack.description(), timeout=60)
        self.gift_mix = GIFT_MIX
        for gift, (price, lane) in GIFTS.items():
            body = {"name": gift, "price": price, "lane": lane}
            platform.put(f"gifts/{gift}", body).raise_for_status()
        for room in self.rooms:
            # Core rooms, or the controller would answer an overload by pausing them.
            body = {"streamer": f"host-{room}", "core": True}
            platform.put(f"rooms/{room}", body).raise_for_status()

    def sign_in(self, key, looks):
        expires = int(time.time()) + 86400
        self.tokens = [
            jwt.encode({"sub": user, "exp": expires, **looks(number)}, key)
            for number, user in enumerate(self.users)
        ]

    def query(self, sql, database=0):
        """On the control database, or on a shard by its number from 1."""
        return query(self.identity.database_urls[database], sql)

    def socket_url(self, room):
        return f"ws://127.0.0.1:{self.stack.port}/ws/v1/rooms/{room}"

    def fund(self, currencies=("diamond",)):
        rows = (f"{user},{COINS},{currency}\n" for user in self.users for currency in currencies)
        self.stack.folder.write("balances.csv", "user,balance,currency\n" + "".join(rows))
        self.run("import_balances", "balances.csv")

    def fill_shards(self, module, count):
        """Runs one of the writers on both shards at once, while the worker is stopped."""
        self.stack.programs.stop("worker")

        def fill(shard):
            command = [sys.executable, "-m", f"benchmarks.{module}", shard, str(count // 2)]
            given = {"input": " ".join(self.users), "env": self.stack.process_environment()}
            subprocess.run(command, text=True, check=True, **given)

        at_once(2, lambda number: fill(f"shard{number}"))
        self.stack.programs.start("worker")

    def top_ups(self):
        for user in self.users:
            body = json.dumps({"user": user, "amount": COINS, "payment_id": uuid.uuid4().hex})
            yield request("POST", "/api/v1/topups", self.identity.api_key, body)

    def wallet_reads(self):
        return (request("GET", "/api/v1/wallet", token) for token in self.tokens)

    def sends(self, tokens=None, rooms=None, api="/api/v1", combo=lambda: "c1"):
        """Endless, each from a user chosen at random and under a new key."""
        tokens, rooms = tokens or self.tokens, rooms or self.rooms
        while True:
            number = self.random.getrandbits(60)
            token, room = tokens[number % len(tokens)], rooms[(number >> 30) % len(rooms)]
            yield self.send(token, room, api, combo())

    def send(self, token, room, api="/api/v1", combo="c1"):
        key = self.random.getrandbits(60)
        gift = self.gift_mix[key % len(self.gift_mix)]
        body = f'{{"gift":"{gift}","quantity":1,"combo_id":"{combo}"}}'
        return request("POST", f"{api}/rooms/{room}/gifts", token, body, f"{key:032x}")

    def socket_sends(self):
        message = b'{"type":"send","key":"%032x","gift":"%b","quantity":1,"combo_id":"c1"}'
        while True:
            key = self.random.getrandbits(60)
            yield message % (key, self.gift_mix[key % len(self.gift_mix)].encode())

    def run_through(self, requests, connections=256):
        tally = run_load(self.http, requests, connections=connections, seconds=900)
        assert not tally.errors, tally.statuses
        return tally

    def confirmed(self):
        """Entries committed in MySQL: the ledger's numbers have no holes."""
        last = "(SELECT last_seq FROM {}.wallet_shardstate)".format
        return int(self.query(f"SELECT {'+'.join(map(last, self.identity.databases[1:]))}")[0][0])

    def boards_have(self, entries):
        """Whether the leaderboards have counted so many, and all of the past."""
        marks = self.bus.hvals((self.bus.get("giftroom:boards") or b"") + b"marks")
        return sum(seq - uncounted for seq, _, uncounted in map(json.loads, marks)) == entries

    def rows_scanned(self):
        return int(self.query("SHOW GLOBAL STATUS LIKE 'Handler_read_rnd_next'")[0][1])

    def journal_prefixes(self):
        states = [self.query("SELECT name, epoch FROM wallet_shardstate", n) for n in (1, 2)]
        return [f"giftroom:{{{name}}}:{epoch}:" for [(name, epoch)] in states]

    def drain_lag_s(self, prefixes):
        """The age of the oldest order that MySQL is not known to have."""
        ages = [0.0]
        for prefix in prefixes:
            drained = int(self.redis.hget(f"{prefix}gate", "drained") or 0)
            for _, entry in self.redis.xrange(f"{prefix}journal", f"(0-{drained}", count=1):
                accepted_ms = int(json.loads(entry[b"o"])[0][:11], 16)
                ages.append(time.time() - accepted_ms / 1000)
        return max(ages)

    def cpu_seconds(self):
        seconds = Counter()
        for name, pid in {**self.stack.programs.pids(), "load": os.getpid()}.items():
            stat = Path(f"/proc/{pid}/stat")
            if stat.exists():
                ticks = stat.read_text().rpartition(")")[2].split()[11:13]
                seconds[name.rstrip("-0123456789")] += sum(map(int, ticks)) / os.sysconf(
                    "SC_CLK_TCK"
                )
        return seconds

    def web_memory_kb(self):
        pids = self.stack.programs.pids().items()
        return sum(memory_kb(pid) for name, pid in pids if name.startswith("web"))

    def run(self, *command):
        result = self.stack.run(*command)
        assert result.returncode == 0, result.stdout + result.stderr


def yardstick_us():
    """The CPU time of a fixed loop, which shows how fast the machine is at this moment."""
    runs = timeit.repeat(lambda: sum(n * n for n in range(2000)), timer=time.thread_time, number=1)
    return min(runs) * 1e6


class Window(threading.Thread):
    """Counts what reaches MySQL between its start and exactly `seconds` later."""

    def __init__(self, seconds, confirmed, lag_s=lambda: 0.0):
        super().__init__()
        self.seconds, self.confirmed, self.lag_s = seconds, confirmed, lag_s
        self.worst_lag_s = self.per_second = 0.0
        self.yardsticks_us = []

    def run(self):
        before, start = self.confirmed(), time.monotonic()
        while (left := start + self.seconds - time.monotonic()) > 0:
            self.worst_lag_s = max(self.worst_lag_s, self.lag_s())
            self.yardsticks_us.append(yardstick_us())
            time.sleep(min(left, 0.1))
        self.per_second = (self.confirmed() - before) / (time.monotonic() - start)
