"""Where giftroom needs uvicorn's HTTP connections to behave differently."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_JOINED_BYTES = 64 * 1024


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
        super().on_headers_complete()
        if self.cycle:
            self.cycle.transport = self._joined  # type: ignore[assignment]
