"""A viewer's connection: uvicorn's, opened up so that a whole room can share one packet."""

import asyncio
import socket
import weakref
from typing import Any

import msgspec
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame, Opcode
from websockets.http11 import Request

EXTENSION = "giftroom.wire"
MAX_UNSENT_BYTES = 16 * 1024
MAX_UNREAD_MS = 60_000
# A ping costs as much as five frames. The longest gap stays under a gateway's usual minute.
PINGS_PER_S = 250
PING_GAPS_S = (20, 45)

_encode = msgspec.json.Encoder().encode


def as_packet(frame: object) -> bytes:
    """Ready for any socket, since nothing is compressed."""
    return Frame(Opcode.TEXT, _encode(frame)).serialize(mask=False)


def wire_in(scope: dict[str, Any]) -> "Wire":
    wire: Wire = scope["extensions"][EXTENSION]["wire"]()
    return wire


class Wire(WebSocketsSansIOProtocol):
    is_full = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """The kernel would hold minutes of frames for a slow viewer, and hide that it is slow."""
        super().connection_made(transport)
        self.transport.set_write_buffer_limits(MAX_UNSENT_BYTES)
        connection = transport.get_extra_info("socket")
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, MAX_UNSENT_BYTES)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            # Closing waits for what is unsent, which a viewer who never reads would drag out.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, MAX_UNREAD_MS)

    def connection_lost(self, exc: Exception | None) -> None:
        """Leaves no cycle, since a collection over a full room's sockets takes a second."""
        super().connection_lost(exc)
        self.conn.parser.close()

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if not self.close_sent:
            self.scope["extensions"] = {EXTENSION: {"wire": weakref.ref(self)}}

    def schedule_ping(self) -> None:
        shortest_s, longest_s = PING_GAPS_S
        self.ping_interval = min(max(shortest_s, len(self.connections) / PINGS_PER_S), longest_s)
        super().schedule_ping()

    def pause_writing(self) -> None:
        super().pause_writing()
        self.is_full = True

    def resume_writing(self) -> None:
        super().resume_writing()
        self.is_full = False

    async def close(self, code: int, reason: str) -> None:
        await self.send({"type": "websocket.close", "code": code, "reason": reason})

    def write(self, packet: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(packet)
