"""A web process's link to each shard: follows its mode, and hands in copies when an epoch ends."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache
from typing import TypeVar

import redis.asyncio
from django.conf import settings

from wallet.books import payments
from wallet.books.ledger import Outcome
from wallet.cache.connections import connect_async
from wallet.models import Mode
from wallet.online.batching import Batcher
from wallet.online.routes import CachedRoute, ClientAt, DirectRoute
from wallet.online.threads import GATHER_S, DatabaseThreads, batched_on_shard, on_shard
from wallet.outages import Fenced, Outage, OutageLog
from wallet.recovery import members, outbox
from wallet.recovery.steward import Steward
from wallet.transfers import Transfer

logger = logging.getLogger(__name__)

Result = TypeVar("Result")
Route = CachedRoute | DirectRoute

# A process with many links polls each less often. A refusal by the gate hurries it anyway.
POLLS_PER_S = 32
POLL_S = 0.25
LONGEST_POLL_S = 1.0
HURRIED_POLL_S = 0.05
HEARTBEAT_S = 0.95
ATTEMPTS = 40
FIRST_CONTACT_S = 2.0
# An unused link signs off and stops polling. A few never do: they show whether the process is
# ready, and keep a small installation sending while MySQL is down.
DOZE_AFTER_S = 10
FEWEST_AWAKE = 4

links: dict[str, "Link"] = {}


@asynccontextmanager
async def connected() -> AsyncIterator[None]:
    """Everything in `wallet.online` works only inside this."""
    async with AsyncExitStack() as clients:

        @cache
        def client_at(url: str) -> redis.asyncio.Redis:
            clients.push_async_callback((client := connect_async(url)).aclose)
            return client

        links.update({shard: Link(shard, client_at) for shard in settings.SHARDS})
        with suppress(TimeoutError):
            async with asyncio.timeout(FIRST_CONTACT_S):
                for link in links.values():
                    await link.contacted.wait()
        try:
            yield
        finally:
            await asyncio.gather(*(link.close() for link in links.values()))
            links.clear()


def _sound_and_awake() -> int:
    return sum(not link.is_dozing and not link.is_failing for link in links.values())


def _wake_one() -> None:
    if dozing := next((link for link in links.values() if link.is_dozing), None):
        dozing.hurry()


class Link:
    def __init__(self, shard: str, client_at: ClientAt) -> None:
        self.shard = shard
        self.route: Route | None = None
        self.contacted = asyncio.Event()
        self.credit = Batcher(self._credit, GATHER_S).submit
        self.claim = batched_on_shard(shard, payments.claim)
        self.is_dozing = False
        self._is_used = False
        self._doze_at = time.monotonic() + DOZE_AFTER_S
        self._client_at = client_at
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

    @property
    def is_failing(self) -> bool:
        return self._log.failure is not None

    def hurry(self) -> None:
        self.is_dozing, self._is_used = False, True
        self._hurry.set()

    async def mode(self) -> Mode | None:
        """How this process takes the shard's sends, or None if it cannot."""
        if self.contacted.is_set() and not self._log.failure:
            if isinstance(self.route, CachedRoute):
                return Mode.CACHED
            return Mode.DIRECT if self.route else Mode.CLOSING
        if isinstance(self.route, CachedRoute):
            # MySQL is out of reach, but loaded wallets can send while the gate answers.
            with suppress(Fenced, redis.RedisError):
                await self.route.expect_admitted()
                return Mode.CACHED
        return None

    async def attempt(self, operation: Callable[[Route], Awaitable[Result]]) -> Result:
        """Run an operation that is safe to repeat, carrying it over a change of mode."""
        self._is_used = True
        for _ in range(ATTEMPTS):
            if self.route:
                try:
                    return await operation(self.route)
                except (Fenced, redis.RedisError):
                    self.hurry()
            elif self.is_dozing:
                self.hurry()
            elif self._log.failure:
                break
            await asyncio.sleep(HURRIED_POLL_S)
        raise Outage(f"{self.shard} is out of reach.")

    async def close(self) -> None:
        self._closed = True
        self.hurry()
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
                await self._doze_if_unused()
            if self.is_failing and _sound_and_awake() < FEWEST_AWAKE:
                _wake_one()
            if self.route or self._log.failure:
                self.contacted.set()
            await asyncio.sleep(HURRIED_POLL_S)
            if self.route or self._log.failure:
                poll_s = min(max(_sound_and_awake() / POLLS_PER_S, POLL_S), LONGEST_POLL_S)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._hurry.wait(), poll_s - HURRIED_POLL_S)
        with self._log:
            await self._leave()

    async def _doze_if_unused(self) -> None:
        if self._is_used or not self.route:
            self._is_used, self._doze_at = False, time.monotonic() + DOZE_AFTER_S
        elif time.monotonic() >= self._doze_at and _sound_and_awake() > FEWEST_AWAKE:
            self._hurry.clear()
            self.is_dozing = True
            try:
                await self._leave()
                await self._hurry.wait()
            finally:
                self.is_dozing = False
            if not self._closed:
                await self._follow_shard()

    async def _follow_shard(self) -> None:
        cached = self.route if isinstance(self.route, CachedRoute) else None
        if self._leaving:
            await self._leave()
        state, status = await self._thread.run(self._steward.step, cached.member if cached else "")
        if cached:
            current = (state.mode, state.epoch) == (Mode.CACHED, cached.epoch)
            if current and status:
                cached.follow(state, status)
            if not current or (status and status.revoked) or not await self._beat(cached):
                await self._leave()
        elif state.mode == Mode.DIRECT:
            self.route = self._direct
        else:
            self.route = None
            if status:
                member = await self._thread.run(members.join, self.shard, state.epoch)
                self.route = CachedRoute(member, state, status, self._client_at)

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
