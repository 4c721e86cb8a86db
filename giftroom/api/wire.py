"""Where giftroom needs uvicorn's HTTP connections to behave differently."""

import asyncio
from collections import deque
from types import SimpleNamespace
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from giftroom.api.answers import refused
from giftroom.api.handler import API_PATH, headers_of
from gifts.admission import admission
from wallet import refusals

MAX_JOINED_BYTES = 64 * 1024
HANDSHAKES_PER_TURN = 10

_handshakes: deque["HttpProtocol"] = deque()


def _whole_response(refusal: refusals.Refusal) -> bytes:
    response = refused(refusal)
    lines = [b"%b: %b\r\n" % header for header in headers_of(response, for_any_origin=True)]
    return b"".join([STATUS_LINE[response.status], *lines, b"\r\n", response.body])


# A write is never called "not charged", since an earlier one under its key may have been.
_TOO_BUSY = {
    b"GET": _whole_response(refusals.unavailable()),
    b"POST": _whole_response(refusals.outcome_unknown()),
}
_API_PATH = API_PATH.encode()
# In the place of a request that is answered already, so that uvicorn passes over its body.
_ANSWERED: Any = SimpleNamespace(response_complete=True, message_event=asyncio.Event())


class _JoinedWrites:
    """uvicorn writes a response's head and body apart. Joined, they cost one packet, not two."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._call_soon = loop.call_soon
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> None:
        if len(data) > MAX_JOINED_BYTES and not self.is_closing():
            self._flush()
            self._transport.write(data)  # joining would copy an asset for each download
            return
        if not self._parts:
            self._call_soon(self._flush)
        self._parts.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def _flush(self) -> None:
        if self._parts and not self._transport.is_closing():
            self._transport.write(b"".join(self._parts))
        self._parts.clear()


class HttpProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._joined = _JoinedWrites(transport, self.loop)

    def on_headers_complete(self) -> None:
        if self._may_be_refused() and not admission.admits():
            self._refuse()
            return
        super().on_headers_complete()
        if self.cycle:
            self.cycle.transport = self._joined  # type: ignore[assignment]

    def handle_websocket_upgrade(self) -> None:
        """A crowd comes in by turns, or sends would wait for all of its handshakes."""
        self.transport.pause_reading()
        if not _handshakes:
            self.loop.call_soon(self._shake_some_hands)
        _handshakes.append(self)

    def _shake_some_hands(self) -> None:
        for _ in range(min(len(_handshakes), HANDSHAKES_PER_TURN)):
            self.loop.call_soon(_handshakes.popleft()._upgrade)
        if _handshakes:
            self.loop.call_soon(self._shake_some_hands)

    def _upgrade(self) -> None:
        if not self.transport.is_closing():
            self.transport.resume_reading()
            super().handle_websocket_upgrade()
            del self.parser  # it points back here, and would leave each handshake to the collector

    def _may_be_refused(self) -> bool:
        """The rest is rare, or waits for an earlier answer on this connection anyway."""
        return (
            self.url.startswith(_API_PATH)
            and self.parser.get_method() in _TOO_BUSY
            and (self.cycle is None or self.cycle.response_complete)
            and not (self.flow.write_paused or self.parser.should_upgrade())
        )

    def _refuse(self) -> None:
        """Here, since a refusal through ASGI would cost a third of what a send does."""
        self.cycle = _ANSWERED
        response = _TOO_BUSY[self.parser.get_method()]
        if self.parser.should_keep_alive() and not self.expect_100_continue:
            self._joined.write(response)
        else:
            self._joined.write(response.replace(b"\r\n", b"\r\nconnection: close\r\n", 1))
            self._joined.close()
        self.on_response_complete()
