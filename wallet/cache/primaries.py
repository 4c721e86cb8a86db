"""Which server holds a shard's wallets.

An epoch lives on one run of one server, so each shard needs only a plain client to its primary.
A failover or a migrated slot ends the epoch, and a stale answer from here costs only time.
"""

import threading
import time
from binascii import crc_hqx
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import count
from typing import Any

import redis
from django.conf import settings
from django.utils.encoding import force_str

from wallet.cache.addresses import Address, Node
from wallet.cache.connections import SHORT_TIMEOUT_S, connect, sentinels_at

SLOTS = 16384
ASK_EVERY_S = 1.0
# A tag may miss its slot by this many, which makes it quick to find.
_NEAR = 3
_GOLDEN = 0.6180339887

Layout = list[tuple[range, Node]]

client_at = cache(connect)
_impatient_client_at = cache(partial(connect, timeout_s=SHORT_TIMEOUT_S))


def slot_of(tag: str) -> int:
    return crc_hqx(tag.encode(), 0) % SLOTS


def spread_tag(shard: str) -> str:
    """Each shard's slot lies a golden section on from the last one's.

    So any number of shards lies evenly over any number of primaries with equal ranges of slots.
    """
    place = (0.1 + int(shard.removeprefix("shard")) * _GOLDEN) % 1 * SLOTS
    tags = (f"{shard}.{suffix}" for suffix in count())
    return next(tag for tag in tags if abs(slot_of(tag) - place) <= _NEAR)


@cache
def tag_of(shard: str) -> str:
    return spread_tag(shard) if _address().topology == "cluster" else shard


class _Cluster:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._nodes = list(address.nodes)

    def layout(self) -> Layout:
        """A node that is cut off from the others is the last to learn that it was replaced."""
        failure: Exception = redis.ConnectionError("No node of the Cluster is in a sound state.")
        for node in list(self._nodes):
            try:
                if layout := self._seen_by(node):
                    self._nodes += {primary for _, primary in layout} - {*self._nodes}
                    return layout
            except redis.RedisError as error:
                failure = error
            self._nodes.remove(node)
            if node in self._address.nodes:
                self._nodes.append(node)
        raise failure

    def _seen_by(self, node: Node) -> Layout:
        pipeline: Any = _impatient_client_at(self._address.url_of(node)).pipeline(transaction=False)
        pipeline.execute_command("CLUSTER", "INFO").execute_command("CLUSTER", "SLOTS")
        info, ranges = pipeline.execute()
        return [
            (range(first, last + 1), (force_str(host or node[0]), port))
            for first, last, (host, port, *_), *_ in (ranges if b"cluster_state:ok" in info else ())
        ]


class Primaries:
    """It keeps to what it last heard while nobody answers."""

    def __init__(self, ask: Callable[[], Layout]) -> None:
        self._ask = ask
        self._layout: Layout = []
        self._due = 0.0
        self._asking = threading.Lock()

    def holder_of(self, slot: int) -> Node:
        if self._asking.acquire(blocking=not self._layout):
            try:
                self._refresh()
            finally:
                self._asking.release()
        for slots, node in self._layout:
            if slot in slots:
                return node
        raise redis.ConnectionError("No primary of the wallet Redis is known.")

    def _refresh(self) -> None:
        if time.monotonic() >= self._due:
            with suppress(redis.RedisError):
                self._layout = self._ask()
            self._due = time.monotonic() + ASK_EVERY_S


@cache
def _address() -> Address:
    return Address.of(settings.WALLET_REDIS_URL)


def primaries_at(address: Address) -> Primaries:
    if address.topology == "cluster":
        return Primaries(_Cluster(address).layout)
    sentinels = sentinels_at(address)
    return Primaries(lambda: [(range(SLOTS), sentinels.discover_master(address.service))])


@cache
def _primaries() -> Primaries:
    return primaries_at(_address())


def primary_url(shard: str) -> str:
    """It may block, and raises RedisError if no primary is known."""
    if not _address().topology:
        return str(settings.WALLET_REDIS_URL)
    return _address().url_of(_primaries().holder_of(slot_of(tag_of(shard))))


def wallet_redis(shard: str) -> redis.Redis:
    return client_at(primary_url(shard))
