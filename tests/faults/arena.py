"""A running stack, and the levers with which the faults are pulled."""

import os
import signal
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from giftroom.stack.local import LocalStack
from tests.client import Platform, eventually, query, unique
from tests.faults.proxy import Proxy
from wallet.cache.connections import connect
from wallet.transfers import bucket_of

ROOMS = [f"room-{number}" for number in range(40)]
PRICE = 3


def name_on(shard):
    return next(name for _ in count() if bucket_of(name := unique()) % 2 == shard)


@contextmanager
def open_arena(code=None):
    """`code` is a folder with another copy of the source to run."""
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="giftroom-faults-"))
        stack = LocalStack(Path(folder), port=0, workers=2, demo=False)
        stack.code = code or stack.code
        arena = Arena(stack)
        cleanup.callback(arena.close)
        arena.start()
        yield arena


class Arena:
    """The defaults, but for reconciliation every two seconds and webhooks to this machine."""

    def __init__(self, stack):
        self.stack = stack
        self.proxies = {}
        self.platform = None

    def start(self):
        stack = self.stack
        stack.start_servers()
        self.control_url, *self.shard_urls = stack.identity.database_urls
        self.redis = connect(stack.identity.redis_url("wallet-redis"))
        redis_url = self._relay("redis", "wallet-redis", stack.identity.redis_url("wallet-redis"))
        shard0_url = self._relay("shard0", "mysql", self.shard_urls[0])
        stack.start_applications(
            {
                "GIFTROOM_WALLET_REDIS_URL": redis_url,
                "GIFTROOM_DATABASE_URL": self._relay("control", "mysql", self.control_url),
                "GIFTROOM_SHARD_URLS": f"{shard0_url},{self.shard_urls[1]}",
                "GIFTROOM_RECONCILE_EVERY_S": "2",
                "GIFTROOM_WEBHOOK_NETWORKS": "127.0.0.1/32",
            }
        )
        self.platform = Platform(stack.description())
        self.platform.put("gifts/rose", {"name": "Rose", "price": PRICE, "lane": "combo"})
        for room in ROOMS:
            self.platform.put(f"rooms/{room}", {"streamer": f"host-{room}"}).raise_for_status()

    def close(self):
        if self.platform:
            self.platform.http.close()
        self.stack.stop()
        for proxy in self.proxies.values():
            proxy.close()

    def _relay(self, name, server, url):
        port = self.stack.identity.ports[server]
        self.proxies[name] = Proxy(port)
        return url.replace(f":{port}/", f":{self.proxies[name].port}/")

    def signal(self, process, number):
        os.kill(eventually(lambda: self.stack.programs.pids().get(process)), number)

    @contextmanager
    def frozen(self, process):
        self.signal(process, signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(process, signal.SIGCONT)

    @contextmanager
    def killed(self, program):
        """The freeze only keeps the program from acting on the request to stay down."""
        self.signal(program, signal.SIGSTOP)
        self.stack.programs.stop(program, wait=False)
        self.signal(program, signal.SIGKILL)
        eventually(lambda: program not in self.stack.programs.pids())
        try:
            yield
        finally:
            self.stack.programs.start(program)

    def viewer_on(self, shard):
        return self.platform.new_viewer(coins=100 * PRICE, user=name_on(shard))

    def on_shards(self, sql, *args):
        return [row for url in self.shard_urls for row in query(url, sql, *args)]

    def epoch_prefixes(self):
        states = self.on_shards("SELECT name, epoch FROM wallet_shardstate")
        return [f"giftroom:{{{name}}}:{epoch}:" for name, epoch in states]

    def wait_until_normal(self):
        """Since when both shards are cached and drained, with both web processes as members.

        It must last a moment, since a fault may not have been noticed yet.
        """

        def stays_normal():
            since = time.monotonic()
            while self._is_normal():
                if time.monotonic() - since > 0.6:
                    return since
                time.sleep(0.1)
            return None

        for server in ("mysql", "wallet-redis", "bus-redis"):
            self.stack.wait_for_server(server)
        return eventually(stays_normal, seconds=90)

    def _is_normal(self):
        states = "SELECT mode, (SELECT COUNT(*) > 1 FROM wallet_member) FROM wallet_shardstate"
        if self.on_shards(states) != [("cached", 1)] * 2:
            return False
        for prefix in self.epoch_prefixes():
            gate = self.redis.hgetall(f"{prefix}gate")
            backlog = int(gate.get(b"head", 0)) - int(gate.get(b"drained", 0))
            if b"run_id" not in gate or backlog > 40:
                return False
        return True

    def wait_until_at_rest(self):
        def at_rest():
            gates = [self.redis.hmget(f"{p}gate", "head", "drained") for p in self.epoch_prefixes()]
            waiting = "SELECT 1 FROM wallet_outboxitem UNION SELECT 1 FROM wallet_deadletter"
            # A dead member that is still on the roll would make the next fault a pair.
            members = self.on_shards("SELECT COUNT(*) FROM wallet_member")
            drained = all(head == drained for head, drained in gates)
            return drained and members == [(2,), (2,)] and not self.on_shards(waiting)

        self.wait_until_normal()
        eventually(at_rest, seconds=90)

    def age_the_epochs(self):
        """Faults seconds apart would otherwise count as relapses, and double every probation."""
        self.on_shards("UPDATE wallet_shardstate SET opened_ms = 0")
