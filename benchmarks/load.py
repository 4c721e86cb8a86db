"""An HTTP load generator cheap enough to share two cores with the system that it measures."""

import asyncio
import gc
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import httptools
import uvloop

LAST_ANSWERS_S = 10


@dataclass
class Tally:
    statuses: Counter = field(default_factory=Counter)
    latencies: list = field(default_factory=list)
    seconds: float = 0.0

    @property
    def answered(self):
        return len(self.latencies)

    @property
    def errors(self):
        return sum(count for status, count in self.statuses.items() if status not in (200, 201))

    def percentile_ms(self, fraction):
        self.latencies.sort()
        return self.latencies[int(fraction * (self.answered - 1))] * 1000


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

    def on_message_complete(self):
        self.run.finished(self, self.parser.get_status_code())


class Run:
    """With a rate, requests fall due on a fixed schedule, and latency counts from that moment.

    A slow server therefore cannot hide its queue by slowing the client down. Without a rate,
    every connection sends again as soon as it is answered.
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
        self.tally.latencies.append(now - connection.due)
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

    async def drive(self, port, connections, seconds, on_start):
        loop = asyncio.get_running_loop()
        everyone = []
        for _ in range(connections):
            _, connection = await loop.create_connection(
                lambda: Connection(self), "127.0.0.1", port
            )
            everyone.append(connection)
            await asyncio.sleep(0.001)  # so that they spread over the server's processes
        self.idle.extend(everyone)
        on_start()
        start, scheduled = time.perf_counter(), 0
        for _ in range(0 if self.rate else connections):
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
            connection.transport.close()


def run_load(port, requests, *, connections, seconds, rate=None, on_start=lambda: None):
    run = Run(iter(requests), rate)
    gc.disable()
    try:
        uvloop.run(run.drive(port, connections, seconds, on_start))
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
