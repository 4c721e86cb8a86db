"""The two ways to a shard's wallets: through its cache, or straight to MySQL."""

from collections import OrderedDict
from collections.abc import Iterable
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
from wallet.cache.connections import Argument
from wallet.cache.protocol import CachedWallet, EpochKeys, SpendReply, Verdict, pack
from wallet.online.batching import Batcher
from wallet.online.threads import GATHER_S, batched_on_shard, on_shard
from wallet.outages import Fenced
from wallet.transfers import Receipt, Totals, Transfer, encode_record

_NO_EXPIRED_USE = -1


class DirectRoute:
    def __init__(self, shard: str) -> None:
        self.shard = shard
        self.spend = batched_on_shard(shard, direct.spend)
        self.totals = batched_on_shard(shard, direct.totals_of)

    async def undrained(self, *, user: str = "", order_id: str = "") -> list[Transfer]:
        """None, unless another process has opened an epoch since this one last looked."""
        await on_shard(self.shard, direct.expect_still_direct)
        return []


class CachedRoute:
    """One membership of one epoch. It keeps a copy of every undrained order that it reports."""

    def __init__(self, client: redis.asyncio.Redis, shard: str, epoch: str, member: str) -> None:
        self.shard = shard
        self.epoch = epoch
        self.member = member
        self._redis = client
        self._keys = EpochKeys(shard, epoch)
        self._copies: OrderedDict[int, Transfer] = OrderedDict()
        self._retired = False
        self._charges = Batcher(self._charge)
        self._reads = Batcher(self._read)
        self._loads = Batcher(self._load, GATHER_S)
        self._look_up = batched_on_shard(shard, _earlier_uses)

    async def spend(self, spend: Spend) -> Outcome:
        order = spend.order
        expired_use = _NO_EXPIRED_USE
        while True:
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
        while not (wallet := await self._reads.submit(user)).loaded:
            if not wallet.nonce:
                raise _busy()
            await self._loads.submit((user, wallet.nonce))
        return wallet.totals

    async def undrained(self, *, user: str = "", order_id: str = "") -> list[Transfer]:
        """A user's undrained orders, newest first, or the one with this id."""
        found = await self._run("undrained", [user] if user else [], self.member, order_id)
        return [self._keep(position, record, balance) for position, balance, record in found]

    async def backlog(self) -> int:
        head, drained = await self._redis.hmget(self._keys.gate, ["head", "drained"])
        return int(head or 0) - int(drained or 0)

    def forget_up_to(self, drained: int) -> None:
        while self._copies and next(iter(self._copies)) <= drained:
            self._copies.popitem(last=False)

    def retire(self) -> list[Transfer]:
        """Stop answering, and give up the copies."""
        self._retired = True
        return list(self._copies.values())

    def _keep(self, position: int, record: str | bytes, balance: int) -> Transfer:
        order = self._copies[position] = protocol.journaled_order(record, balance)
        return order

    async def _run(self, name: str, users: Iterable[str], *args: Argument) -> Any:
        """The caller must keep its copies before it next awaits."""
        self._expect_active()
        reply = await protocol.script(name).arun(self._redis, self._keys.with_wallets(users), *args)
        # The copies may have been handed in while this reply was on its way.
        self._expect_active()
        return self._keys.through_gate(reply)

    def _expect_active(self) -> None:
        if self._retired:
            raise Fenced(f"This process has left epoch {self.epoch} of {self.shard}.")

    async def _charge(
        self, batch: list[tuple[Spend, int]]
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

    async def _read(self, users: list[str]) -> list[CachedWallet]:
        return protocol.decode_wallets(await self._run("read", users, "load", pack(users)))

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
