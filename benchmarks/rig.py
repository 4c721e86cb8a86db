"""A private stack with funded users, and the instruments that read it."""

import json
import os
import random
import tempfile
import threading
import time
import uuid
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import jwt
import MySQLdb
import redis

from benchmarks.load import request, run_load
from giftroom.stack.local import LocalStack

COINS = 1_000_000
GIFTS = {"heart": (1, "combo"), "rose": (10, "combo"), "star": (100, "banner")}
GIFT_MIX = ["heart"] * 16 + ["rose"] * 3 + ["star"]


def show(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


@contextmanager
def running_rig(*, users, rooms, workers, demo=False, **shape):
    with tempfile.TemporaryDirectory(prefix="giftroom-benchmark-") as folder:
        stack = LocalStack(Path(folder), port=0, workers=workers, demo=demo, **shape)
        try:
            stack.start_servers()
            stack.start_applications({"GIFTROOM_WEBHOOK_NETWORKS": "127.0.0.1/32"})
            yield Rig(stack, users, rooms)
        finally:
            stack.stop()


class Rig:
    def __init__(self, stack, users, rooms):
        self.stack = stack
        self.identity = identity = stack.identity
        self.random = random.Random(1)
        self.users = [str(uuid.UUID(int=self.random.getrandbits(128))) for _ in range(users)]
        self.rooms = [f"room-{number}" for number in range(rooms)]
        expires = int(time.time()) + 86400
        key = jwt.Key.load(identity.jwt_secret, "HS256")
        self.tokens = [
            jwt.encode({"sub": user, "name": f"Viewer {n}", "exp": expires}, key)
            for n, user in enumerate(self.users)
        ]
        self.redis = redis.Redis.from_url(stack.description()["wallet_redis_url"])
        self.bus = redis.Redis.from_url(identity.redis_url("bus-redis"))
        headers = {"Authorization": f"Bearer {identity.api_key}"}
        with httpx.Client(base_url=f"{stack.url}/api/v1", headers=headers) as api:
            for gift, (price, lane) in GIFTS.items():
                body = {"name": gift, "price": price, "lane": lane}
                api.put(f"gifts/{gift}", json=body).raise_for_status()
            for room in self.rooms:
                api.put(f"rooms/{room}", json={"streamer": f"host-{room}"}).raise_for_status()

    def query(self, sql, database="giftroom"):
        connection = MySQLdb.connect(
            host="127.0.0.1",
            port=self.identity.ports["mysql"],
            user="giftroom",
            password=self.identity.password,
            database=database,
        )
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    def top_ups(self):
        for user in self.users:
            body = json.dumps({"user": user, "amount": COINS, "payment_id": uuid.uuid4().hex})
            yield request("POST", "/api/v1/topups", self.identity.api_key, body)

    def wallet_reads(self):
        return (request("GET", "/api/v1/wallet", token) for token in self.tokens)

    def sends(self, tokens=None):
        """Endless, each from a user chosen at random and under a new key."""
        choose, bits = self.random.choice, self.random.getrandbits
        while True:
            body = f'{{"gift":"{choose(GIFT_MIX)}","quantity":1,"combo_id":"c1"}}'
            path = f"/api/v1/rooms/{choose(self.rooms)}/gifts"
            yield request("POST", path, choose(tokens or self.tokens), body, f"{bits(128):032x}")

    def run_through(self, requests, connections=256):
        tally = run_load(self.stack.port, requests, connections=connections, seconds=900)
        assert not tally.errors, tally.statuses
        return tally

    def confirmed(self):
        """Entries committed in MySQL: the ledger's numbers have no holes."""
        last = "(SELECT last_seq FROM {}.wallet_shardstate)".format
        return int(self.query(f"SELECT {'+'.join(map(last, self.identity.databases[1:]))}")[0][0])

    def rows_scanned(self):
        return int(self.query("SHOW GLOBAL STATUS LIKE 'Handler_read_rnd_next'")[0][1])

    def journal_prefixes(self):
        states = [
            self.query("SELECT name, epoch FROM wallet_shardstate", f"giftroom_shard{n}")
            for n in (0, 1)
        ]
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

    def audit(self):
        result = self.stack.run("audit")
        assert result.returncode == 0, result.stdout + result.stderr


class Window(threading.Thread):
    """Counts what reaches MySQL between its start and exactly `seconds` later."""

    def __init__(self, seconds, confirmed, lag_s=lambda: 0.0):
        super().__init__()
        self.seconds, self.confirmed, self.lag_s = seconds, confirmed, lag_s
        self.worst_lag_s = self.per_second = 0.0

    def run(self):
        before, start = self.confirmed(), time.monotonic()
        while (left := start + self.seconds - time.monotonic()) > 0:
            self.worst_lag_s = max(self.worst_lag_s, self.lag_s())
            time.sleep(min(left, 0.1))
        self.per_second = (self.confirmed() - before) / (time.monotonic() - start)
