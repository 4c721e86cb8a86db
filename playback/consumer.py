"""A viewer's socket: gifts go out, and sends come in."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from enum import IntEnum
from typing import Any
from urllib.parse import parse_qs

import msgspec
from channels.consumer import get_handler_name
from channels.generic.websocket import AsyncWebsocketConsumer
from redis import RedisError

from gifts import inputs, tokens
from gifts.directory import directory
from gifts.inputs import Key
from gifts.room_log import Cursor
from gifts.sending import Charged, SendRequest, send_gift
from playback.hub import hub, missed_frames
from wallet import refusals
from wallet.online.deadline import within_deadline
from wallet.refusals import Code, Refusal

logger = logging.getLogger(__name__)

SUBPROTOCOL = "giftroom.v1"
MAX_QUEUED_FRAMES = 1000
MAX_SENDS_IN_FLIGHT = 100

_encode = msgspec.json.Encoder().encode


class CloseCode(IntEnum):
    UNAUTHENTICATED = 4401
    NOT_FOUND = 4404
    TOO_SLOW = 4408
    UNAVAILABLE = 4503


_CLOSE_CODES = {
    Code.UNAUTHENTICATED: CloseCode.UNAUTHENTICATED,
    Code.NOT_FOUND: CloseCode.NOT_FOUND,
}


class Envelope(msgspec.Struct):
    type: str
    key: str | None = None


class SendMessage(SendRequest, tag="send", kw_only=True):
    key: Key


class RoomConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = None  # the hub delivers instead

    def __init__(self) -> None:
        super().__init__()
        self._frames: deque[str] = deque()
        self._greeted = False
        self._closing = False
        self._writing = False
        self._sends_in_flight = 0
        self._expiry: asyncio.TimerHandle | None = None

    async def dispatch(self, message: dict[str, Any]) -> None:
        """Channels would first queue on the one thread that all sockets share."""
        await getattr(self, get_handler_name(message))(message)

    async def connect(self) -> None:
        self.room_id: str = self.scope["url_route"]["kwargs"]["room"]
        # A browser sees a close code only once the socket has been accepted.
        await self.accept(SUBPROTOCOL if SUBPROTOCOL in self.scope["subprotocols"] else None)
        try:
            self.viewer = tokens.viewer_from(self._token())
            if await within_deadline(directory.room(self.room_id), writes=False) is None:
                raise Refusal(Code.NOT_FOUND, "There is no such room.")
        except Refusal as refusal:
            self._close(_CLOSE_CODES.get(refusal.code, CloseCode.UNAVAILABLE), refusal.code)
            return
        self._expiry = asyncio.get_running_loop().call_later(
            self.viewer.expires_at - time.time(), self._close, CloseCode.UNAUTHENTICATED, "expired"
        )
        await self._greet()

    async def disconnect(self, code: int) -> None:
        self._closing = True
        hub.leave(self.room_id, self)
        if self._expiry:
            self._expiry.cancel()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self._closing:
            return
        text, key = text_data or bytes_data or "", None
        try:
            envelope = inputs.parse(text, Envelope)
            key = envelope.key
            message = inputs.parse(text, SendMessage)
            if self._sends_in_flight >= MAX_SENDS_IN_FLIGHT:
                # Not `rate_limited`: that would say that no order exists under this key.
                raise refusals.outcome_unknown()
        except Refusal as refusal:
            self._refuse(key, refusal)
        else:
            self._sends_in_flight += 1
            _in_background(self._send_gift(message))

    def deliver(self, frame: str) -> None:
        if len(self._frames) >= MAX_QUEUED_FRAMES:
            self._close(CloseCode.TOO_SLOW, "too slow")
        elif not self._closing:
            self._frames.append(frame)
            self._start_writing()

    def _token(self) -> str:
        for subprotocol in self.scope["subprotocols"]:
            if subprotocol.startswith("bearer."):
                return str(subprotocol.removeprefix("bearer."))
        return tokens.bearer_in(dict(self.scope["headers"]).get(b"authorization", b""))

    async def _greet(self) -> None:
        query = parse_qs(self.scope["query_string"].decode("latin-1"))
        asked = Cursor(query.get("epoch", [""])[0], query.get("offset", [""])[0])
        last_seen = asked if asked.is_valid else None
        start = await hub.join(self.room_id, self, last_seen)
        missed = None
        if last_seen:
            with suppress(RedisError):
                missed = await missed_frames(self.room_id, last_seen, start)
        # A viewer who is cut off again before the missed frames must resume from the old place.
        cursor = start if missed is None else asked
        hello = {"type": "hello", **cursor._asdict(), "recovered": missed is not None}
        self._frames.extendleft(reversed([_encode(hello).decode(), *(missed or [])]))
        self._greeted = True
        self._start_writing()

    async def _send_gift(self, message: SendMessage) -> None:
        try:
            sending = send_gift(self.viewer, self.room_id, message, message.key)
            receipt = await within_deadline(sending, writes=True)
        except Refusal as refusal:
            self._refuse(message.key, refusal)
        except Exception:
            logger.exception("A send over the socket failed")
            self._refuse(message.key, refusals.outcome_unknown())
        else:
            order = Charged.from_receipt(receipt)
            self._reply(type="sent", key=message.key, order=order, replayed=receipt.replayed)
        finally:
            self._sends_in_flight -= 1

    def _refuse(self, key: str | None, refusal: Refusal) -> None:
        self._reply(
            type="error",
            key=key,
            code=refusal.code,
            detail=refusal.detail,
            field=refusal.field,
            retry_after=refusal.retry_after_s,
        )

    def _reply(self, **frame: object) -> None:
        self.deliver(_encode(frame).decode())

    def _start_writing(self) -> None:
        if self._greeted and not self._writing:
            self._writing = True
            _in_background(self._write())

    async def _write(self) -> None:
        """Its own task, since `send` waits while the viewer's connection is full."""
        while self._frames and not self._closing:
            await self.send(self._frames.popleft())
        self._writing = False

    def _close(self, code: CloseCode, reason: str) -> None:
        if not self._closing:
            self._closing = True
            self._frames.clear()
            _in_background(self.close(code, reason))


# The event loop holds its tasks only weakly.
_tasks: set[asyncio.Task[None]] = set()


def _in_background(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    _tasks.add(task)
    task.add_done_callback(_finished)


def _finished(task: asyncio.Task[None]) -> None:
    _tasks.discard(task)
    # uvicorn raises these for a write to a viewer who has gone.
    if not task.cancelled():
        with suppress(OSError, RuntimeError):
            task.result()
