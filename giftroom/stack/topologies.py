"""The ways to lay a local stack's Redis servers out."""

from typing import Any, ClassVar

import redis

from giftroom.stack.folder import Identity
from wallet.cache.addresses import Address
from wallet.cache.connections import connect
from wallet.cache.primaries import SLOTS, primaries_at, slot_of, spread_tag

# A server that is silent for this long is replaced.
DOWN_AFTER_MS = 2000


class Single:
    """One server for the wallets and one for the bus."""

    servers: ClassVar[tuple[str, ...]] = ("wallet-redis", "bus-redis")
    first_shards = 2

    def __init__(self, identity: Identity) -> None:
        self.identity = identity

    @property
    def port_names(self) -> tuple[str, ...]:
        return self.servers

    def files(self, name: str) -> dict[str, list[str]]:
        """The lines of each file that the server starts with."""
        password = self.identity.password
        lines = ["bind 127.0.0.1", f"port {self.identity.ports[name]}", f"requirepass {password}"]
        if not name.startswith("sentinel"):
            lines += ['save ""', f"masterauth {password}", "repl-diskless-sync-delay 0"]
        if name.startswith("wallet"):
            lines += ["appendonly yes", "appendfsync always", "maxmemory-policy noeviction"]
            # By default a busy server would fork and compress its data every few seconds.
            lines += ["auto-aof-rewrite-min-size 512mb", "rdbcompression no"]
        return {"redis.conf": lines}

    def url(self, role: str) -> str:
        """The setting for `wallet` or `bus`."""
        return self.identity.redis_url(f"{role}-redis")

    def primary(self, role: str, shard: str = "shard0") -> str:
        """The server that has this role now."""
        address = Address.of(self.url(role))
        if not address.topology:
            return f"{role}-redis"
        _, port = primaries_at(address).holder_of(slot_of(spread_tag(shard)))
        return next(name for name in self.servers if self.identity.ports[name] == port)

    def is_formed(self) -> bool:
        """Whether a primary could be replaced now. Raises RedisError while a server is down."""
        infos = [self._ask(name, "INFO", "replication") for name in self.servers]
        return all(info.get("master_link_status", "up") == "up" for info in infos)

    def _ask(self, name: str, *command: str) -> Any:
        with connect(self.identity.redis_url(name)) as client:
            return client.execute_command(*command)

    def _url_of(self, topology: str, names: list[str]) -> str:
        hosts = ",".join(f"127.0.0.1:{self.identity.ports[name]}" for name in names)
        return f"redis+{topology}://:{self.identity.password}@{hosts}"


class Sentinel(Single):
    """Each of the two has a replica, and three Sentinels watch them."""

    sentinels = ("sentinel-0", "sentinel-1", "sentinel-2")
    servers = ("wallet-redis", "wallet-redis-1", "bus-redis", "bus-redis-1", *sentinels)

    def files(self, name: str) -> dict[str, list[str]]:
        ports, lines = self.identity.ports, super().files(name)["redis.conf"]
        if name in self.sentinels:
            for role in ("wallet", "bus"):
                lines += [
                    f"sentinel monitor {role} 127.0.0.1 {ports[f'{role}-redis']} 2",
                    f"sentinel known-replica {role} 127.0.0.1 {ports[f'{role}-redis-1']}",
                    f"sentinel auth-pass {role} {self.identity.password}",
                    f"sentinel down-after-milliseconds {role} {DOWN_AFTER_MS}",
                    f"sentinel failover-timeout {role} {2 * DOWN_AFTER_MS}",
                ]
        elif name.endswith("-1"):
            lines.append(f"replicaof 127.0.0.1 {ports[name.removesuffix('-1')]}")
        return {"redis.conf": lines}

    def url(self, role: str) -> str:
        return f"{self._url_of('sentinel', list(self.sentinels))}/{role}"

    def is_formed(self) -> bool:
        watched = [
            master
            for name in self.sentinels
            for key, master in self._ask(name, "INFO", "sentinel").items()
            if key.startswith("master")
        ]
        roles = [self._ask(name, "INFO", "replication").get("role") for name in self.servers]
        return (
            all(each["status"] == "ok" and each["sentinels"] == 3 for each in watched)
            and len({each["address"] for each in watched}) == roles.count("master") == 2
            and super().is_formed()
        )


class Cluster(Single):
    """Three primaries and three replicas for the wallets."""

    nodes = tuple(f"wallet-redis-{number}" for number in range(6))
    servers = (*nodes, "bus-redis")
    first_shards = 3

    @property
    def port_names(self) -> tuple[str, ...]:
        return (*self.servers, *(f"{name}-gossip" for name in self.nodes))

    def files(self, name: str) -> dict[str, list[str]]:
        files = super().files(name)
        if name in self.nodes:
            files["redis.conf"] += [
                "cluster-enabled yes",
                f"cluster-port {self.identity.ports[f'{name}-gossip']}",
                f"cluster-node-timeout {DOWN_AFTER_MS}",
                # The shards of the other primaries go on while one is being replaced.
                "cluster-require-full-coverage no",
                "cluster-replica-validity-factor 0",
            ]
            known = [self._describe(number, to=name) for number in range(len(self.nodes))]
            files["nodes.conf"] = [*known, "vars currentEpoch 3 lastVoteEpoch 0"]
        return files

    def _describe(self, number: int, to: str) -> str:
        """As a line of the file in which a node remembers the others."""
        name, ports, third = self.nodes[number], self.identity.ports, number % 3
        where = f"{number + 1:040} 127.0.0.1:{ports[name]}@{ports[f'{name}-gossip']}"
        myself = "myself," if name == to else ""
        if number != third:
            return f"{where} {myself}slave {third + 1:040} 0 0 {third + 1} connected"
        slots = f"{SLOTS * third // 3}-{SLOTS * (third + 1) // 3 - 1}"
        return f"{where} {myself}master - 0 0 {third + 1} connected {slots}"

    def url(self, role: str) -> str:
        return self._url_of("cluster", list(self.nodes)) if role == "wallet" else super().url(role)

    def is_formed(self) -> bool:
        roles = [self._ask(name, "INFO", "replication")["role"] for name in self.nodes]
        return (
            all(b"cluster_state:ok" in self._ask(name, "CLUSTER", "INFO") for name in self.nodes)
            and not any(b"fail" in self._ask(name, "CLUSTER", "NODES") for name in self.nodes)
            and roles.count("master") == 3
            and super().is_formed()
        )


TOPOLOGIES: dict[str, type[Single]] = {"single": Single, "sentinel": Sentinel, "cluster": Cluster}


def has_formed(topology: Single) -> bool:
    try:
        return topology.is_formed()
    except redis.RedisError:
        return False
