"""A running stack, and the levers with which the faults are pulled."""

import json
import os
import signal
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from giftroom.stack.local import LocalStack
from giftroom.stack.topologies import TOPOLOGIES
from tests.client import Platform, eventually, query, unique
from tests.faults.proxy import Proxy
from tests.faults.standby import Pair
from wallet.cache.primaries import client_at, spread_tag
from wallet.transfers import bucket_of

ROOMS = [f"room-{number}" for number in range(40)]
PRICE = 3


@contextmanager
def open_arena(code=None, topology="single"):
    """`code` is a folder with another copy of the source to run."""
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="giftroom-faults-"))
        redis = topology if topology in TOPOLOGIES else "single"
        stack = LocalStack(Path(folder), port=0, workers=2, demo=False, topology=redis)
        stack.code = code or stack.code
        arena = Arena(stack, topology)
        cleanup.callback(arena.close)
        arena.start()
        yield arena


class Arena:
    """The defaults, but for reconciliation every two seconds and webhooks to this machine.

    Beside `up`'s topologies there are `standby`, in which the control database and shard0 are on
    a replicated pair of their own, and `growing`, which is `single` without relays.
    """

    def __init__(self, stack, topology):
        self.stack = stack
        self.topology = topology
        self.pair = None
        self.proxies = {}
        self.platform = None

    def start(self):
        stack = self.stack
        stack.start_servers()
        self.settings = {
            "GIFTROOM_RECONCILE_EVERY_S": "2",
            "GIFTROOM_WEBHOOK_NETWORKS": "127.0.0.1/32",
        }
        if self.topology == "single":
            self.settings |= self._relays()
        elif self.topology == "standby":
            self.pair = Pair(stack.folder / "pair", stack.identity)
            self.pair.start()
            control, shard0 = map(self.pair.setting_for, ("giftroom", "giftroom_shard0"))
            self.settings["GIFTROOM_DATABASE_URL"] = control
            self.settings["GIFTROOM_SHARD_URLS"] = f"{shard0},{self.shard_urls[1]}"
        stack.start_applications(self.settings)
        self.platform = Platform(stack.description())
        self.platform.put("gifts/rose", {"name": "Rose", "price": PRICE, "lane": "combo"})
        for room in ROOMS:
            self.platform.put(f"rooms/{room}", {"streamer": f"host-{room}"}).raise_for_status()

    def close(self):
        if self.platform:
            self.platform.http.close()
        self.stack.stop()
        if self.pair:
            self.pair.close()
        for proxy in self.proxies.values():
            proxy.close()

    @property
    def control_url(self):
        return self.pair.url_of("giftroom") if self.pair else self.stack.identity.database_urls[0]

    @property
    def shard_urls(self):
        first, *others = self.stack.identity.database_urls[1:]
        return [self.pair.url_of("giftroom_shard0") if self.pair else first, *others]

    @property
    def redis(self):
        return self.redis_of("shard0")

    def redis_of(self, shard):
        return self.server(self.stack.topology.primary("wallet", shard))

    def server(self, name):
        return client_at(self.stack.identity.redis_url(name))

    def _relays(self):
        redis_url = self.stack.identity.redis_url("wallet-redis")
        shard0_url = self._relay("shard0", "mysql", self.shard_urls[0])
        return {
            "GIFTROOM_WALLET_REDIS_URL": self._relay("redis", "wallet-redis", redis_url),
            "GIFTROOM_DATABASE_URL": self._relay("control", "mysql", self.control_url),
            "GIFTROOM_SHARD_URLS": f"{shard0_url},{self.shard_urls[1]}",
        }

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

    def name_on(self, shard):
        owners = self.owners()
        return next(name for _ in count() if owners[bucket_of(name := unique())] == f"shard{shard}")

    def viewer_on(self, shard):
        return self.platform.new_viewer(coins=100 * PRICE, user=self.name_on(shard))

    def on_shards(self, sql, *args):
        return [row for url in self.shard_urls for row in query(url, sql, *args)]

    def epoch_prefixes(self):
        states = self.on_shards("SELECT name, epoch FROM wallet_shardstate")
        tag_of = spread_tag if self.topology == "cluster" else str
        return [f"giftroom:{{{tag_of(name)}}}:{epoch}:" for name, epoch in states]

    def gates(self):
        prefixes = enumerate(self.epoch_prefixes())
        return [self.redis_of(f"shard{n}").hgetall(f"{prefix}gate") for n, prefix in prefixes]

    def owners(self):
        states = self.on_shards("SELECT name, buckets FROM wallet_shardstate")
        return {bucket: name for name, buckets in states for bucket in json.loads(buckets)}

    def wait_until_normal(self):
        """Since when all shards are cached and drained, with both web processes as members.

        It must last a moment, since a fault may not have been noticed yet.
        """

        def stays_normal():
            since = time.monotonic()
            while self._is_normal():
                if time.monotonic() - since > 0.6:
                    return since
                time.sleep(0.1)
            return None

        self.stack.wait_for_servers()
        return eventually(stays_normal, seconds=90)

    def _is_normal(self):
        states = "SELECT mode, (SELECT COUNT(*) > 1 FROM wallet_member) FROM wallet_shardstate"
        if set(self.on_shards(states)) != {("cached", 1)}:
            return False
        for gate in self.gates():
            backlog = int(gate.get(b"head", 0)) - int(gate.get(b"drained", 0))
            if b"run_id" not in gate or backlog > 40:
                return False
        return True

    def wait_until_at_rest(self):
        def at_rest():
            waiting = "SELECT 1 FROM wallet_outboxitem UNION SELECT 1 FROM wallet_deadletter"
            # A dead member that is still on the roll would make the next fault a pair.
            members = self.on_shards("SELECT COUNT(*) FROM wallet_member")
            drained = all(gate.get(b"head") == gate.get(b"drained") for gate in self.gates())
            return drained and set(members) == {(2,)} and not self.on_shards(waiting)

        self.wait_until_normal()
        eventually(at_rest, seconds=90)

    def age_the_epochs(self):
        """Faults seconds apart would otherwise count as relapses, and double every probation."""
        self.on_shards("UPDATE wallet_shardstate SET opened_ms = 0")
