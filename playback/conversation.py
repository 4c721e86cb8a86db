"""What a client says over its socket, and the answers."""

import asyncio
import logging
import math
import random
import time

import msgspec
from django.conf import settings

from gifts import inputs, tokens
from gifts.admission import admission
from gifts.inputs import Input, Key
from gifts.sending import Charged, SendRequest, send_gift
from gifts.tokens import Viewer
from playback import telemetry
from playback.background import in_background
from playback.outlet import CloseCode, Outlet
from playback.pacing import Bucket
from playback.wire import as_packet
from wallet import refusals
from wallet.online.deadline import within_deadline
from wallet.refusals import Code, Refusal

logger = logging.getLogger(__name__)

MESSAGES_PER_S = 50
MESSAGE_BURST = 200
MAX_SENDS_IN_FLIGHT = 100
REPORT_GAP_S = 5


class Envelope(msgspec.Struct):
    type: str
    key: str | None = None


class Send(SendRequest, tag="send", kw_only=True):
    key: Key


class Refresh(Input, tag="refresh"):
    token: str


class Ping(Input, tag="ping"):
    pass


_SHAPES: dict[str, type] = {
    "send": Send,
    "refresh": Refresh,
    "ping": Ping,
    "telemetry": telemetry.Report,
}


class Conversation:
    """An overlay has no viewer."""

    def __init__(self, outlet: Outlet, room_id: str, viewer: Viewer | None) -> None:
        self._outlet = outlet
        self._room_id = room_id
        self._viewer = viewer
        self._messages = Bucket(MESSAGES_PER_S, MESSAGE_BURST)
        self._sends_in_flight = 0
        self._expiry: asyncio.TimerHandle | None = None
        self._is_sampled = random.random() < settings.TELEMETRY_SAMPLE  # noqa: S311
        self._may_report_at_s = 0.0 if self._is_sampled else math.inf
        if viewer:
            self._trust(viewer)

    @property
    def terms(self) -> dict[str, object]:
        """The fields of `hello` that are about this socket."""
        viewer = self._viewer
        return {"viewer": viewer and _described(viewer), "telemetry": self._is_sampled}

    def end(self) -> None:
        if self._expiry:
            self._expiry.cancel()

    def hear(self, text: str | bytes) -> None:
        now_s, key = time.monotonic(), None
        if self._messages.level(now_s) < 1:
            self._outlet.close(CloseCode.TOO_MANY_MESSAGES, "too many messages")
            return
        self._messages.spend(1, now_s)
        try:
            envelope = inputs.parse(text, Envelope)
            key = envelope.key
            if envelope.type not in _SHAPES:
                raise inputs.invalid(f"`type` must be one of {', '.join(_SHAPES)}.", "type")
            self._answer(inputs.parse(text, _SHAPES[envelope.type]), now_s)
        except Refusal as refusal:
            self._refuse(key, refusal)

    def _answer(self, message: object, now_s: float) -> None:
        match message:
            case Send():
                self._start_send(message)
            case Refresh():
                self._refresh(tokens.viewer_from(message.token))
            case Ping():
                self._reply(type="pong")
            case telemetry.Report() if now_s >= self._may_report_at_s:
                self._may_report_at_s = now_s + REPORT_GAP_S
                telemetry.record(message)

    def _refresh(self, viewer: Viewer) -> None:
        current = self._viewer
        if not current or (viewer.id, viewer.watch_only) != (current.id, current.watch_only):
            raise Refusal(Code.FORBIDDEN, "Another user or role needs a new socket.", field="token")
        self._trust(viewer)
        self._reply(type="refreshed", viewer=_described(viewer))

    def _trust(self, viewer: Viewer) -> None:
        self.end()
        self._viewer = viewer
        self._expiry = asyncio.get_running_loop().call_later(
            viewer.expires_at - time.time(),
            self._outlet.close,
            CloseCode.UNAUTHENTICATED,
            "expired",
        )

    def _start_send(self, message: Send) -> None:
        if self._viewer is None:
            raise Refusal(Code.FORBIDDEN, "An overlay may only watch.")
        if self._sends_in_flight >= MAX_SENDS_IN_FLIGHT or not admission.admits():
            # Not `rate_limited`: that would say that no order exists under this key.
            raise refusals.outcome_unknown()
        self._sends_in_flight += 1
        in_background(self._send(self._viewer, message))

    async def _send(self, viewer: Viewer, message: Send) -> None:
        try:
            sending = send_gift(viewer, self._room_id, message, message.key)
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
        self._outlet.deliver(as_packet(frame))


def _described(viewer: Viewer) -> dict[str, object]:
    return {
        "id": viewer.id,
        "name": viewer.name,
        "avatar": viewer.avatar,
        "watch_only": viewer.watch_only,
        # Not a time of day, since a phone's clock may be wrong.
        "expires_in": int(viewer.expires_at - time.time()),
    }
