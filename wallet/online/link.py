"""A web process's link to each shard: follows its mode, and hands in copies when an epoch ends."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import redis.asyncio
from django.conf import settings

from wallet.books import payments
from wallet.books.ledger import Outcome
from wallet.books.shards import known_shard_of
from wallet.cache.connections import connect_async
from wallet.models import Mode
from wallet.online.batching import Batcher
from wallet.online.routes import CachedRoute, DirectRoute
from wallet.online.threads import GATHER_S, DatabaseThreads, batched_on_shard, on_shard
from wallet.outages import Fenced, Outage, OutageLog
from wallet.recovery import members, outbox
from wallet.recovery.steward import Steward
from wallet.transfers import Transfer

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Route = CachedRoute | DirectRoute

POLL_S = 0.25
HURRIED_POLL_S = 0.05
HEARTBEAT_S = 1.0
ATTEMPTS = 40
FIRST_CONTACT_S = 2.0

links: dict[str, "Link"] = {}


def link_to(bucket: int) -> "Link":
    return links[known_shard_of(bucket)]


@asynccontextmanager
async def connected() -> AsyncIterator[None]:
    """Everything in `wallet.online` works only inside this."""
    async with connect_async(settings.WALLET_REDIS_URL) as client:
        links.update({shard: Link(shard, client) for shard in settings.SHARDS})
        with suppress(TimeoutError):
            async with asyncio.timeout(FIRST_CONTACT_S):
                for link in links.values():
                    await link.contacted.wait()
        try:
            yield
        finally:
            await asyncio.gather(*(link.close() for link in links.values()))
            links.clear()


class Link:
    def __init__(self, shard: str, client: redis.asyncio.Redis) -> None:
        self.shard = shard
        self.route: Route | None = None
        self.contacted = asyncio.Event()
        self.credit = Batcher(self._credit, GATHER_S).submit
        self.claim = batched_on_shard(shard, payments.claim)
        self._redis = client
        self._direct = DirectRoute(shard)
        self._steward = Steward(shard)
        # Its own thread, so that recovery never queues behind requests.
        self._thread = DatabaseThreads(shard, 1)
        self._log = OutageLog(logger, f"{shard}: the link")
        self._leaving: CachedRoute | None = None
        self._heartbeat_due = 0.0
        self._hurry = asyncio.Event()
        self._closed = False
        self._keeper = asyncio.create_task(self._keep())

    async def mode(self) -> Mode | None:
        """How this process takes the shard's sends, or None if it cannot."""
        if self.contacted.is_set() and not self._log.failure:
            if isinstance(self.route, CachedRoute):
                return Mode.CACHED
            return Mode.DIRECT if self.route else Mode.CLOSING
        if isinstance(self.route, CachedRoute):
            # MySQL is out of reach, but loaded wallets can send while the gate answers.
            with suppress(Fenced, redis.RedisError):
                await self.route.undrained()
                return Mode.CACHED
        return None

    async def attempt(self, operation: Callable[[Route], Awaitable[Result]]) -> Result:
        """Run an operation that is safe to repeat, carrying it over a change of mode."""
        for _ in range(ATTEMPTS):
            if self.route:
                try:
                    return await operation(self.route)
                except (Fenced, redis.RedisError):
                    self._hurry.set()
            elif self._log.failure:
                break
            await asyncio.sleep(HURRIED_POLL_S)
        raise Outage(f"{self.shard} is out of reach.")

    async def close(self) -> None:
        self._closed = True
        await self._keeper

    async def _credit(self, transfers: list[Transfer]) -> list[Outcome]:
        outcomes = await on_shard(self.shard, outbox.book_credits, transfers)
        await self.attempt(lambda _: on_shard(self.shard, outbox.deliver_credits, outcomes))
        return outcomes

    async def _keep(self) -> None:
        while not self._closed:
            self._hurry.clear()
            with self._log:
                await self._follow_shard()
            if self.route or self._log.failure:
                self.contacted.set()
            await asyncio.sleep(HURRIED_POLL_S)
            if self.route or self._log.failure:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._hurry.wait(), POLL_S - HURRIED_POLL_S)
        with self._log:
            await self._leave()

    async def _follow_shard(self) -> None:
        cached = self.route if isinstance(self.route, CachedRoute) else None
        if self._leaving:
            await self._leave()
        state, status = await self._thread.run(self._steward.step, cached.member if cached else "")
        if cached:
            current = (state.mode, state.epoch) == (Mode.CACHED, cached.epoch)
            if current and status:
                cached.forget_up_to(status.progress.drained)
            if not current or (status and status.revoked) or not await self._beat(cached):
                await self._leave()
        elif state.mode == Mode.DIRECT:
            self.route = self._direct
        else:
            self.route = None
            if status:
                member = await self._thread.run(members.join, self.shard, state.epoch)
                self.route = CachedRoute(self._redis, self.shard, state.epoch, member)

    async def _beat(self, route: CachedRoute) -> bool:
        if time.monotonic() < self._heartbeat_due:
            return True
        self._heartbeat_due = time.monotonic() + HEARTBEAT_S
        return await self._thread.run(members.beat, self.shard, route.member)

    async def _leave(self) -> None:
        """If MySQL fails meanwhile, `_leaving` keeps the copies for the next round."""
        if isinstance(self.route, CachedRoute):
            self._leaving = self.route
        self.route = None
        if route := self._leaving:
            copies = route.retire()
            await self._thread.run(members.sign_off, self.shard, route.epoch, route.member, copies)
            self._leaving = None
