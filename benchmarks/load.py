"""A load generator cheap enough to share two cores with the system that it measures."""

import asyncio
import gc
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import httptools
import uvloop

LAST_ANSWERS_S = 10
LATENCY_COLUMNS = ("p50 ms", "p99 ms", "Errors")


def percentile_ms(seconds, fraction):
    return sorted(seconds)[int(fraction * (len(seconds) - 1))] * 1000


@dataclass
class Tally:
    statuses: Counter = field(default_factory=Counter)
    latencies: list = field(default_factory=list)
    refusal_latencies: list = field(default_factory=list)
    seconds: float = 0.0

    @property
    def served(self):
        return len(self.latencies)

    @property
    def errors(self):
        return sum(count for status, count in self.statuses.items() if status not in (200, 201))

    def percentile_ms(self, fraction):
        return percentile_ms(self.latencies, fraction)

    @property
    def summary(self):
        """The cells under `LATENCY_COLUMNS`."""
        errors = f"{self.errors:,} of {self.statuses.total():,}"
        return self.percentile_ms(0.5), self.percentile_ms(0.99), errors


class Connection(asyncio.Protocol):
    def __init__(self, run):
        self.run = run
        self.parser = httptools.HttpResponseParser(self)
        self.data_received = self.parser.feed_data
        self.due = None

    def connection_made(self, transport):
        self.transport = transport

    def send(self, request, due):
        self.due = due
        self.transport.write(request)

    def close(self):
        self.transport.close()

    def on_message_complete(self):
        self.run.finished(self, self.parser.get_status_code())


class Run:
    """With a rate, requests fall due on a fixed schedule, and latency counts from that moment.

    A slow server therefore cannot hide its queue by slowing the client down. Without a rate,
    each answer is followed by a request on the connection that has been idle longest.
    """

    def __init__(self, requests: Iterator[bytes], rate):
        self.requests = requests
        self.rate = rate
        self.tally = Tally()
        self.idle = deque()
        self.overdue = deque()
        self.in_flight = 0
        self.sending = True

    def finished(self, connection, status):
        now = time.perf_counter()
        self.in_flight -= 1
        self.tally.statuses[status] += 1
        latencies = self.tally.latencies if status < 400 else self.tally.refusal_latencies
        latencies.append(now - connection.due)
        self.idle.append(connection)
        if self.overdue:
            self.send(self.overdue.popleft())
        elif self.sending and not self.rate:
            self.send(now)

    def send(self, due):
        if not self.idle:
            self.overdue.append(due)
        elif request := next(self.requests, None):
            self.in_flight += 1
            self.idle.popleft().send(request, due)
        else:
            self.sending = False

    async def drive(self, connect, connections, at_once, seconds, on_start):
        everyone = await connect(self, connections)
        self.idle.extend(everyone)
        on_start()
        start, scheduled = time.perf_counter(), 0
        for _ in range(0 if self.rate else at_once or connections):
            self.send(start)
        while self.sending and (elapsed := time.perf_counter() - start) < seconds:
            while self.rate and scheduled < elapsed * self.rate:
                self.send(start + scheduled / self.rate)
                scheduled += 1
            await asyncio.sleep(0.002 if self.rate else 0.02)
        self.sending = False
        self.tally.seconds = time.perf_counter() - start
        while self.in_flight and time.perf_counter() - start < seconds + LAST_ANSWERS_S:
            await asyncio.sleep(0.01)
        self.tally.statuses["unanswered"] = self.in_flight + len(self.overdue)
        for connection in everyone:
            connection.close()


def over_http(port):
    async def connect(run, count):
        loop, everyone = asyncio.get_running_loop(), []
        for _ in range(count):
            _, connection = await loop.create_connection(lambda: Connection(run), "127.0.0.1", port)
            everyone.append(connection)
            await asyncio.sleep(0.001)  # so that they spread over the server's processes
        return everyone

    return connect


def run_load(
    connect, requests, *, connections, seconds, rate=None, at_once=None, on_start=lambda: None
):
    run = Run(iter(requests), rate)
    gc.disable()
    try:
        uvloop.run(run.drive(connect, connections, at_once, seconds, on_start))
    finally:
        gc.enable()
    return run.tally


def request(method, path, token, body="", key=""):
    return (
        f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
        + (f"Idempotency-Key: {key}\r\n" if key else "")
        + (f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n" if body else "")
        + f"\r\n{body}"
    ).encode()
