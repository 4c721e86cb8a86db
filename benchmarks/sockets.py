"""Sockets by the thousand. A library's handshake would cost as much as the server's."""

import asyncio
import random
import socket
from urllib.parse import urlsplit

HANDSHAKES_AT_ONCE = 200
HANDSHAKE = (
    "GET {0.path}?{0.query} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {1}\r\n"
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)
TEXT, CLOSE, PING, PONG = 1, 8, 9, 10


class Socket(asyncio.Protocol):
    """Just enough of a client: whole frames, and messages under 126 bytes."""

    async def open(self, url, token):
        """True once the server has accepted it."""
        loop, address = asyncio.get_running_loop(), urlsplit(url)
        self.accepted, self.unread = loop.create_future(), b""
        own = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        own.bind((f"127.0.1.{random.randint(1, 250)}", 0))  # one address has too few ports
        own.connect_ex(("127.0.0.1", address.port))
        self.transport, _ = await loop.create_connection(lambda: self, sock=own)
        self.transport.write(HANDSHAKE.format(address, token).encode())
        return await self.accepted

    def data_received(self, data):
        data, at = self.unread + data, 0
        if not self.accepted.done():
            self.accepted.set_result(data.startswith(b"HTTP/1.1 101"))
            at = data.index(b"\r\n\r\n") + 4
        while at + 2 <= len(data):
            start, size = at + 2, data[at + 1]
            if size >= 126:
                start += 2 if size == 126 else 8
                size = int.from_bytes(data[at + 2 : start])
            if start + size > len(data):
                break
            kind, payload, at = data[at] & 15, data[start : start + size], start + size
            if kind == TEXT:
                self.hear(payload)
            elif kind == PING:
                self.say(payload, PONG)
            elif kind == CLOSE:
                self.close()
        self.unread = data[at:]

    def connection_lost(self, error):
        if not self.accepted.done():
            self.accepted.set_result(False)

    def say(self, message, kind=TEXT):
        self.transport.write(b"%c%c\0\0\0\0%b" % (128 | kind, 128 | len(message), message))

    def close(self):
        self.transport.abort()


async def in_turns(work, items):
    waiting = iter(items)

    async def take_turns():
        for item in waiting:
            await work(item)

    await asyncio.gather(*(take_turns() for _ in range(HANDSHAKES_AT_ONCE)))


class Sender(Socket):
    """A connection for `load.Run`. It receives the room's frames too, like any viewer."""

    def __init__(self, run):
        self.run = run
        self.greeted = asyncio.Event()

    def hear(self, frame):
        if frame.startswith(b'{"type":"sent"'):
            self.run.finished(self, 201)
        elif frame.startswith(b'{"type":"error"'):
            self.run.finished(self, 503)
        else:
            self.greeted.set()

    def send(self, message, due):
        self.due = due
        self.say(message)


def over_sockets(rig):
    async def connect(run, count):
        everyone = [Sender(run) for _ in range(count)]

        async def join(number):
            url = rig.socket_url(rig.rooms[number % len(rig.rooms)])
            assert await everyone[number].open(url, rig.tokens[number])
            await everyone[number].greeted.wait()

        await in_turns(join, range(count))
        return everyone

    return connect
