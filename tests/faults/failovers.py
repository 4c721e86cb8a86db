"""The faults of Sentinel, Cluster and a MySQL standby."""

import signal
import time
from contextlib import contextmanager, suppress
from functools import partial

from redis import RedisError

from tests.client import eventually
from tests.faults.faults import Fault, backlog, with_backlog
from wallet.cache.primaries import slot_of, spread_tag

FAILOVER_S = 40


def primary_of(arena, role):
    return arena.stack.topology.primary(role)


def replica_of(arena, primary):
    port = arena.server(primary).info("replication")["slave0"]["port"]
    return next(name for name, own in arena.stack.identity.ports.items() if own == port)


def wait_for_successor(stack, role, old, urge=lambda: None):
    def is_replaced():
        with suppress(RedisError):
            if stack.topology.primary(role) != old:
                return True
            urge()
        return False

    eventually(is_replaced, seconds=FAILOVER_S)


def lose_primary(condition, role, arena, seconds):
    """It comes back only after it has been replaced."""
    primary = primary_of(arena, role)
    with getattr(arena, condition)(primary):
        wait_for_successor(arena.stack, role, primary)
        time.sleep(seconds)


def freeze_replica(arena, seconds):
    with arena.frozen(replica_of(arena, primary_of(arena, "wallet"))):
        time.sleep(seconds)


@contextmanager
def cut_from_replica(arena):
    """The replica stays up and in view, but its link is refused."""
    name = replica_of(arena, primary_of(arena, "wallet"))
    replica = arena.server(name)
    replica.config_set("masterauth", "wrong")
    replica.client_kill_filter(_type="master")
    try:
        yield name
    finally:
        replica.config_set("masterauth", arena.stack.identity.password)
        replica.config_rewrite()


def cut_replication(arena, seconds):
    with cut_from_replica(arena):
        time.sleep(seconds)


def promote_stale_replica(arena, seconds):
    """The successor lacks acknowledged orders that MySQL lacks too."""
    with cut_from_replica(arena), backlog(arena):
        lose_primary("killed", "wallet", arena, seconds)


def promote_beside_the_primary(arena, seconds):
    """For a while two servers take writes."""
    old = primary_of(arena, "wallet")
    with cut_from_replica(arena) as replica, backlog(arena):
        server, *command = (
            (replica, "CLUSTER", "FAILOVER", "TAKEOVER")
            if arena.topology == "cluster"
            else ("sentinel-0", "SENTINEL", "FAILOVER", "wallet")
        )
        # A Sentinel may give a failover up, so it is asked until there is a successor.
        urge = partial(arena.server(server).execute_command, *command)
        wait_for_successor(arena.stack, "wallet", old, urge)
        time.sleep(seconds)


def kill_sentinels(arena, seconds):
    with arena.killed("sentinel-0"), arena.killed("sentinel-1"), arena.frozen("sentinel-2"):
        time.sleep(seconds)


def migrate_slot(arena, seconds):
    """As `redis-cli --cluster reshard` does, but it dawdles half-way."""
    identity, slot = arena.stack.identity, slot_of(spread_tag("shard0"))
    old = primary_of(arena, "wallet")
    roles = {n: arena.server(n).info("replication")["role"] for n in arena.stack.topology.nodes}
    new, third = (name for name, role in roles.items() if role == "master" and name != old)

    def cluster(name, *arguments):
        return arena.server(name).execute_command("CLUSTER", *arguments)

    def carry(count):
        if keys := cluster(old, "GETKEYSINSLOT", slot, count):
            port = identity.ports[new]
            arena.server(old).migrate("127.0.0.1", port, keys, 0, 5000, auth=identity.password)
        return keys

    cluster(new, "SETSLOT", slot, "IMPORTING", cluster(old, "MYID"))
    cluster(old, "SETSLOT", slot, "MIGRATING", cluster(new, "MYID"))
    carry(5)
    time.sleep(seconds - 1)
    while carry(100):
        pass
    for name in (new, old, third):
        cluster(name, "SETSLOT", slot, "NODE", cluster(new, "MYID"))
    wait_for_successor(arena.stack, "wallet", old)


def destroy_mysql(arena, seconds):
    """The standby has not applied the last of what it has received."""
    pair = arena.pair
    pair.standby.run("STOP REPLICA SQL_THREAD")
    time.sleep(1)
    pair.primary.destroy()
    pair.standby.run("START REPLICA SQL_THREAD")
    time.sleep(seconds / 4)
    pair.promote()
    pair.add_standby()


def switch_mysql_over(arena, seconds):
    """The old primary stays up, and must be left."""
    pair = arena.pair
    pair.primary.run("SET GLOBAL read_only = ON")
    eventually(lambda: pair.standby.has_applied(pair.primary.position()))
    pair.promote()
    time.sleep(seconds)
    pair.standby.destroy()
    pair.add_standby()


def freeze_standby(arena, seconds):
    """No commit ends meanwhile. It lasts long enough for every heartbeat to be missed."""
    arena.pair.standby.process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(seconds + 6)
        assert not any(field.startswith(b"revoked") for field in arena.gates()[0])
    finally:
        arena.pair.standby.process.send_signal(signal.SIGCONT)


def _of_the_wallets(topology):
    harms = {
        "kill -9 the primary": partial(with_backlog, partial(lose_primary, "killed", "wallet")),
        "freeze the primary": partial(lose_primary, "frozen", "wallet"),
        "freeze the replica": freeze_replica,
        "cut the primary from its replica": cut_replication,
        "cut it off, then kill -9 it": promote_stale_replica,
        "cut it off, and promote the replica beside it": promote_beside_the_primary,
    }
    return [Fault(f"{topology}: {name}", harm, topology=topology) for name, harm in harms.items()]


FAILOVERS = [
    *_of_the_wallets("sentinel"),
    Fault("sentinel: kill -9 the bus", partial(lose_primary, "killed", "bus"), topology="sentinel"),
    Fault("sentinel: freeze the bus", partial(lose_primary, "frozen", "bus"), topology="sentinel"),
    Fault("sentinel: lose every Sentinel", kill_sentinels, topology="sentinel"),
    *_of_the_wallets("cluster"),
    Fault("cluster: migrate a slot", partial(with_backlog, migrate_slot), topology="cluster"),
    Fault("standby: freeze the standby", freeze_standby, topology="standby"),
    Fault("standby: destroy the primary and its disk", destroy_mysql, topology="standby"),
    Fault("standby: switch over", switch_mysql_over, topology="standby"),
]
