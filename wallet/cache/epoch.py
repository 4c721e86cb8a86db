"""Blocking access to one epoch in the wallet Redis, for workers, commands and pool threads."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import redis
from django.utils.encoding import force_str

from wallet.books.wallets import Snapshot
from wallet.cache.connections import Argument
from wallet.cache.primaries import client_at, primary_url, wallet_redis
from wallet.cache.protocol import (
    CachedWallet,
    EpochKeys,
    GateStatus,
    Progress,
    decode_wallets,
    epochs_key,
    pack,
    script,
)
from wallet.transfers import HOUR_MS, decode_record, now_ms

IDLE_MS = HOUR_MS // 2
MAX_AGE_MS = 24 * HOUR_MS
CHUNK = 500
ANY_MAP = 2**53


class JournalEntry(NamedTuple):
    position: int
    record: bytes
    balance: bytes


class CachedEpoch:
    def __init__(self, shard: str, epoch: str) -> None:
        self.keys = EpochKeys(shard, epoch)

    @cached_property
    def server_url(self) -> str:
        return primary_url(self.keys.shard)

    @property
    def redis(self) -> redis.Redis:
        return client_at(self.server_url)

    def _run(self, name: str, users: Collection[str], *args: Argument) -> Any:
        reply = script(name).run(self.redis, self.keys.with_wallets(users), *args)
        return self.keys.through_gate(reply)

    def open(self) -> None:
        self.redis.sadd(epochs_key(self.keys.shard), self.keys.epoch)
        self._run("open", ())

    def close(self) -> None:
        """From here on the journal takes nothing more, whoever asks."""
        self.redis.hdel(self.keys.gate, "run_id")

    def exists(self) -> bool:
        return bool(self.redis.exists(self.keys.gate))

    def revoke(self, member: str) -> None:
        self.redis.hset(self.keys.gate, f"revoked:{member}", 1)

    def status(self, member: str = "") -> GateStatus:
        """Raises RedisError unless the server could take a debit.

        It names a wallet that never exists, which a Cluster refuses while the slot migrates.
        """
        is_open, revoked, replicas, *progress = self._run("status", [""], member)
        flags = bool(is_open), bool(revoked), bool(replicas)
        return GateStatus(*flags, self.server_url, Progress(*progress))

    def demand_map(self, version: int) -> Progress:
        """From here on the gate refuses a process that goes by an older map of the buckets."""
        return Progress(*self._run("demand_map", (), version))

    def progress(self) -> Progress:
        numbers = self.redis.hmget(self.keys.gate, ["head", "drained", "seq"])
        return Progress(*(int(number or 0) for number in numbers))

    def read_journal(self, after: int, limit: int) -> list[JournalEntry]:
        entries: Any = self.redis.xrange(self.keys.journal, f"(0-{after}", count=limit)
        return [
            JournalEntry(int(id_[2:]), entry.get(b"o", b""), entry.get(b"b", b""))
            for id_, entry in entries
        ]

    def oldest_sent_ms(self, after: int) -> int | None:
        """Of the next record in the journal, if there is one."""
        for entry in self.read_journal(after, limit=1):
            try:
                return decode_record(entry.record).at_ms
            except msgspec.DecodeError:
                return now_ms() - HOUR_MS  # unreadable, so it may be of any age
        return None

    def acknowledge(self, position: int, seq: int, order_ids: Sequence[str]) -> None:
        self._run("acknowledge", (), position, seq, *order_ids)

    def read(self, users: Sequence[str]) -> list[CachedWallet]:
        return decode_wallets(self._run("read", users, "peek", pack(users), ANY_MAP))

    def update(self, seq: int, snapshots: Mapping[str, Snapshot]) -> None:
        self._run("update", snapshots, seq, pack(list(snapshots.values())))

    def invalidate(self, users: Collection[str]) -> None:
        self._run("invalidate", users)

    def users(self) -> Iterator[list[str]]:
        """Every user with a cached wallet, in chunks. A user may come twice."""
        cursor = None
        while cursor != 0:
            cursor, members = self.redis.zscan(self.keys.due, cursor or 0, count=CHUNK)
            if members:
                yield [force_str(user) for user, _ in members]

    def expire_idle_wallets(self) -> None:
        seconds, _ = self.redis.time()
        while due := self.redis.zrangebyscore(self.keys.due, 0, seconds * 1000, 0, CHUNK):
            users = [force_str(user) for user in due]
            self._run("expire", users, IDLE_MS, MAX_AGE_MS, pack(users))

    def delete(self) -> None:
        """Only deletions, which a Redis that is out of memory still takes."""
        keys = self.keys
        self.redis.unlink(keys.gate, keys.journal, keys.index)
        while users := self.redis.zrange(keys.due, 0, CHUNK - 1):
            self.redis.unlink(*(keys.wallet(force_str(user)) for user in users))
            self.redis.zrem(keys.due, *users)
        self.redis.srem(epochs_key(keys.shard), keys.epoch)


def epochs_in_redis(shard: str) -> set[str]:
    return {force_str(epoch) for epoch in wallet_redis(shard).smembers(epochs_key(shard))}
