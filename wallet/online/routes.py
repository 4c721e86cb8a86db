"""The two ways to a shard's wallets: through its cache, or straight to MySQL."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import redis.asyncio
from django.conf import settings

from wallet import days, metrics, refusals
from wallet.books import direct
from wallet.books.direct import Spend
from wallet.books.keys import UsedKeys
from wallet.books.ledger import Outcome, repeat_of
from wallet.books.terms import CAPPED_PERIODS, Bar
from wallet.books.wallets import read_snapshots
from wallet.cache import protocol
from wallet.cache.connections import Argument, Script
from wallet.cache.protocol import CachedWallet, EpochKeys, GateStatus, SpendReply, Verdict, pack
from wallet.models import ShardState
from wallet.online.batching import Batcher
from wallet.online.threads import GATHER_S, batched_on_shard, on_shard
from wallet.outages import Fenced
from wallet.refusals import Moving
from wallet.transfers import Receipt, Totals, Transfer, bucket_of, encode_record

REPLICA_WAIT_MS = 25
SLOW_REPLICA_IGNORED_S = 2

_NO_EXPIRED_USE = -1

ClientAt = Callable[[str], redis.asyncio.Redis]


class DirectRoute:
    def __init__(self, shard: str) -> None:
        self.shard = shard
        self.spend = batched_on_shard(shard, direct.spend)
        self.totals = batched_on_shard(shard, direct.totals_of)

    async def undrained(self, bucket: int, *, user: str = "", order_id: str = "") -> list[Transfer]:
        """None, unless another process has opened an epoch since this one last looked."""
        if bucket not in await on_shard(self.shard, direct.still_served):
            raise Moving
        return []


class CachedRoute:
    """One membership of one epoch. It keeps a copy of every undrained order that it reports."""

    def __init__(
        self, member: str, state: ShardState, status: GateStatus, client_at: ClientAt
    ) -> None:
        self.shard = state.name
        self.epoch = state.epoch
        self.member = member
        self._keys = EpochKeys(self.shard, self.epoch)
        self._copies: OrderedDict[int, Transfer] = OrderedDict()
        self._retired = False
        self._client_at = client_at
        self._map_version = -1
        self._wait_for_replica_from_s = 0.0
        self._loads = Batcher(self._load, GATHER_S)
        self._look_up = batched_on_shard(self.shard, _earlier_uses)
        self.follow(state, status)

    def follow(self, state: ShardState, status: GateStatus) -> None:
        """Take in what the steward has seen."""
        self._redis, self._has_replica = self._client_at(status.server_url), status.has_replica
        while self._copies and next(iter(self._copies)) <= status.progress.drained:
            self._copies.popitem(last=False)
        if state.map_version != self._map_version:
            self._map_version, self._served = state.map_version, state.served
            # Requests that are waiting keep the map under which they were let in.
            self._charges = Batcher(partial(self._charge, state.map_version))
            self._reads = Batcher(partial(self._read, state.map_version))

    async def spend(self, spend: Spend) -> Outcome:
        order = spend.order
        expired_use = _NO_EXPIRED_USE
        while True:
            self._expect_served(bucket_of(order.user))
            reply, journaled = await self._charges.submit((spend, expired_use))
            if journaled and journaled.holds_key_at(order.at_ms):
                return Receipt(order) if journaled is order else repeat_of(journaled, order)
            if reply.verdict is Verdict.LOAD:
                await self._loads.submit((order.user, reply.number))
            elif reply.verdict is not Verdict.KEY_USED:
                return _refusal(spend, reply)
            elif earlier := await self._look_up(order):
                return repeat_of(earlier, order)
            else:
                expired_use = reply.number

    async def totals(self, user: str) -> dict[str, Totals]:
        while True:
            self._expect_served(bucket_of(user))
            wallet = await self._reads.submit(user)
            if wallet.loaded:
                return wallet.totals
            if not wallet.nonce:
                raise _busy()
            await self._loads.submit((user, wallet.nonce))

    async def undrained(self, bucket: int, *, user: str = "", order_id: str = "") -> list[Transfer]:
        """A user's undrained orders, newest first, or the one with this id."""
        self._expect_served(bucket)
        users = [user] if user else []
        found = await self._run("undrained", users, self.member, order_id, self._map_version)
        return [self._keep(position, record, balance) for position, balance, record in found]

    async def expect_admitted(self) -> None:
        await self._run("undrained", (), self.member, "", self._map_version)

    async def backlog(self) -> int:
        head, drained = await self._redis.hmget(self._keys.gate, ["head", "drained"])
        return int(head or 0) - int(drained or 0)

    def retire(self) -> list[Transfer]:
        """Stop answering, and give up the copies."""
        self._retired = True
        return list(self._copies.values())

    def _keep(self, position: int, record: str | bytes, balance: int) -> Transfer:
        order = self._copies[position] = protocol.journaled_order(record, balance)
        return order

    async def _run(
        self, name: str, users: Iterable[str], *args: Argument, replicated: bool = False
    ) -> Any:
        """The caller must keep its copies before it next awaits."""
        self._expect_active()
        script, keys = protocol.script(name), self._keys.with_wallets(users)
        if replicated:
            reply = await self._run_replicated(script, keys, *args)
        else:
            reply = await script.arun(self._redis, keys, *args)
        # The copies may have been handed in while this reply was on its way.
        self._expect_active()
        return self._keys.through_gate(reply)

    async def _run_replicated(self, script: Script, keys: list[str], *args: Argument) -> Any:
        """One zone may hold this process and the primary, and so both copies."""
        if time.monotonic() < self._wait_for_replica_from_s:
            metrics.unreplicated_batches.labels(self.shard).inc()
            return await script.arun(self._redis, keys, *args)
        reply, is_safe = await script.arun_replicated(self._redis, REPLICA_WAIT_MS, keys, *args)
        if not is_safe:
            metrics.unreplicated_batches.labels(self.shard).inc()
            self._wait_for_replica_from_s = time.monotonic() + SLOW_REPLICA_IGNORED_S
        return reply

    def _expect_served(self, bucket: int) -> None:
        if bucket not in self._served:
            raise Moving

    def _expect_active(self) -> None:
        if self._retired:
            raise Fenced(f"This process has left epoch {self.epoch} of {self.shard}.")

    async def _charge(
        self, map_version: int, batch: list[tuple[Spend, int]]
    ) -> list[tuple[SpendReply, Transfer | None]]:
        """Each reply comes with the order that the journal has under its key, if any."""
        orders = [spend.order for spend, _ in batch]
        asks = [_ask(spend, expired_use) for spend, expired_use in batch]
        replies = await self._run(
            "spend",
            [order.user for order in orders],
            self.member,
            settings.BACKLOG_LIMIT,
            pack(asks),
            *(days.bounds(period, orders[-1].at_ms)[1] for period in CAPPED_PERIODS),
            map_version,
            replicated=self._has_replica,
        )
        results: list[tuple[SpendReply, Transfer | None]] = []
        for order, reply in zip(orders, protocol.decode_spend_replies(replies), strict=True):
            journaled = None
            if reply.verdict is Verdict.ACCEPTED:
                order.balance, order.journaled = reply.balance, True
                journaled = self._copies[reply.number] = order
            elif reply.record:
                journaled = self._keep(reply.number, reply.record, reply.balance)
            results.append((reply, journaled))
        return results

    async def _read(self, map_version: int, users: list[str]) -> list[CachedWallet]:
        reply = await self._run("read", users, "load", pack(users), map_version)
        return protocol.decode_wallets(reply)

    async def _load(self, stubs: list[tuple[str, int]]) -> list[None]:
        nonces = dict(stubs)
        snapshots = await on_shard(self.shard, read_snapshots, nonces)
        loads = [(nonce, snapshots[user]) for user, nonce in nonces.items()]
        await self._run("install", nonces, pack(loads))
        metrics.loaded_wallets.labels(self.shard).inc(len(nonces))
        return [None] * len(stubs)


def _ask(spend: Spend, expired_use: int) -> tuple[str | int, ...]:
    """The arguments of `spend` in spend.lua. An amount of 0 only looks the key up."""
    order = spend.order
    amount = 0 if spend.refusal else order.amount
    return (
        order.id, order.user, order.key, order.currency, amount, order.room, spend.per_minute,
        expired_use, encode_record(order).decode(),
    )  # fmt: skip


def _refusal(spend: Spend, reply: SpendReply) -> refusals.Refusal:
    if reply.verdict is Verdict.BUSY:
        raise _busy()
    if spend.refusal:
        return spend.refusal
    if reply.verdict is Verdict.BARRED:
        return (Bar.FROZEN if reply.number else Bar.BANNED).refusal
    if reply.verdict is Verdict.OVER_CAP:
        return refusals.over_cap(reply.number)
    if reply.verdict is Verdict.TOO_FAST:
        return refusals.too_fast(reply.number)
    if reply.verdict is Verdict.INSUFFICIENT:
        return refusals.insufficient_balance(reply.balance, spend.order.amount)
    return refusals.unavailable("Too many orders are waiting for the database. Try again.")


def _busy() -> Fenced:
    return Fenced("The wallet is to be reloaded as soon as it is drained.")


def _earlier_uses(shard: str, orders: list[Transfer]) -> list[Transfer | None]:
    used_keys = UsedKeys(shard, orders)
    return [used_keys.before(order) for order in orders]
