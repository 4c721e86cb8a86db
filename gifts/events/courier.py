"""Delivers webhooks, each source to each receiver in a coroutine of its own."""

import asyncio
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

import httpx
import msgspec
import standardwebhooks
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS

from gifts import metrics
from gifts.events import addresses, deliveries
from gifts.events.sources import BATTLES, read_on
from gifts.models import Delivery, Webhook
from wallet import activity
from wallet.books.bulk import Probe
from wallet.books.feed import Position
from wallet.days import moment
from wallet.online.threads import threads_of
from wallet.outages import OutageLog
from wallet.refusals import Refusal
from wallet.transfers import time_in

logger = logging.getLogger(__name__)

POLL_S = 1
PATIENCE_S = 15
# The default of most gateways is 1 MiB.
MAX_BODY_BYTES = 1_000_000
MAX_ANSWER_BYTES = 10_000

_control = threads_of(DEFAULT_DB_ALIAS)
_ACTIVE = Webhook.objects.filter(active=True)
_is_any_active = Probe(_ACTIVE)


async def deliver_until_exit() -> None:
    log = OutageLog(logger, "Reading the webhooks")
    couriers: dict[str, tuple[Courier, asyncio.Task[None]]] = {}
    while threading.main_thread().is_alive():
        with log:
            active = await _control.run(lambda: _ACTIVE.in_bulk() if _is_any_active() else {})
            for name in couriers.keys() - active.keys():
                couriers.pop(name)[1].cancel()
            for name, webhook in active.items():
                if name not in couriers:
                    courier = Courier(webhook)
                    couriers[name] = courier, asyncio.create_task(courier.run())
                couriers[name][0].webhook = webhook
                couriers[name][0].marks = await _control.run(deliveries.marks_of, webhook)
        await asyncio.sleep(POLL_S)


class Courier:
    def __init__(self, webhook: Webhook) -> None:
        self.webhook = webhook
        self.marks: dict[str, tuple[int, int] | None] = {}
        # Its own, since a name that hangs in DNS holds a thread for long.
        self.resolver = ThreadPoolExecutor(2)
        self.client = httpx.AsyncClient(trust_env=False, timeout=httpx.Timeout(None, connect=3))

    async def run(self) -> None:
        async with self.client:
            await asyncio.gather(*map(self._follow, (BATTLES, *settings.WORKER_SHARDS)))

    async def _follow(self, source: str) -> None:
        log = OutageLog(logger, f"{source}: the webhook {self.webhook.id}")
        mark, due_s = None, 0.0
        while True:
            has_more = False
            if log.failure or time.monotonic() >= due_s or not self._is_at_rest(source, mark):
                mark, due_s = self.marks.get(source), time.monotonic() + activity.LONGEST_REST_S
                with log:
                    has_more = await self.step(source)
            if not has_more:
                await asyncio.sleep(POLL_S)

    def _is_at_rest(self, source: str, mark: tuple[int, int] | None) -> bool:
        return mark is not None and mark == self.marks.get(source) and activity.is_quiet(source)

    async def step(self, source: str) -> bool:
        """Says whether to go on at once."""
        due = await _control.run(deliveries.next_for, self.webhook, source)
        if not isinstance(due, Delivery):
            return due is not None and await self._begin(source, due)
        if due.events > self.webhook.batch_size:
            await _control.run(deliveries.split, due)
            return True
        position = Position(due.after_seq, due.after_ms)
        reading = await read_on(source, position, due.types, most=due.events, span=due.span)
        return await self._attempt(due, msgspec.json.encode(reading.events))

    async def _begin(self, source: str, position: Position) -> bool:
        webhook, most = self.webhook, self.webhook.batch_size
        while True:
            reading = await read_on(source, position, webhook.types, most=most)
            events = msgspec.json.encode(reading.events)
            if len(events) <= MAX_BODY_BYTES or most == 1:
                break
            most //= 2
        if not reading.span:
            return False
        if delivery := await _control.run(deliveries.begin, webhook, source, position, reading):
            await self._attempt(delivery, events)
        return reading.has_more

    async def _attempt(self, delivery: Delivery, events: bytes) -> bool:
        at, status = moment(time_in(delivery.id)), 0
        batch = {"type": "batch", "timestamp": at, "data": {"events": msgspec.Raw(events)}}
        try:
            async with asyncio.timeout(PATIENCE_S):
                status, answer = await self._post(delivery.id, msgspec.json.encode(batch))
            outcome = f"{status} {answer}".strip()
        except Refusal as refusal:
            outcome = refusal.detail
        except (httpx.HTTPError, OSError) as error:
            outcome = repr(error)
        is_delivered = HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES
        metrics.webhook_attempts.labels("delivered" if is_delivered else "failed").inc()
        await _control.run(
            lambda: deliveries.note_attempt(delivery, outcome, is_delivered=is_delivered)
        )
        own = Webhook.objects.filter(id=delivery.webhook_id)
        if status == HTTPStatus.GONE:
            await _control.run(lambda: own.update(active=False))
        elif status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and delivery.events > 1:
            await _control.run(lambda: own.update(batch_size=delivery.events // 2))
        return is_delivered

    async def _post(self, message_id: str, body: bytes) -> tuple[int, str]:
        """Redirects are not followed, since they could lead anywhere."""
        url, now = addresses.parsed(self.webhook.url), datetime.now(UTC)
        headers = {
            "host": url.netloc.decode(),
            "user-agent": "giftroom",
            "content-type": "application/json",
            "accept-encoding": "identity",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": standardwebhooks.Webhook(self.webhook.secret).sign(
                message_id, now, body
            ),
        }
        *others, last = await addresses.resolve(url, self.resolver)
        for address in others:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await self._post_to(address, url, headers, body)
        return await self._post_to(last, url, headers, body)

    async def _post_to(
        self, address: str, url: httpx.URL, headers: dict[str, str], body: bytes
    ) -> tuple[int, str]:
        request = self.client.stream(
            "POST",
            url.copy_with(host=address),
            content=body,
            headers=headers,
            extensions={"sni_hostname": url.raw_host.decode()},
        )
        async with request as response:
            answer = b""
            async for chunk in response.aiter_raw():
                answer += chunk
                if len(answer) > MAX_ANSWER_BYTES:
                    break
        return response.status_code, "" if response.is_success else answer.decode(errors="replace")
