"""The last minute of each room's gifts, on the bus, in one order for every process."""

import asyncio
import logging
import re
import secrets
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from gifts.bus import bus, script
from wallet.cache.protocol import pack
from wallet.outages import OutageLog
from wallet.transfers import now_ms

logger = logging.getLogger(__name__)

NEWS_CHANNEL = "giftroom:news"
# A gift is offered for this long after it was accepted; the log remembers it for longer.
FRESH_MS = 60_000
FLUSH_EVERY_S = 0.04
RETRY_S = 0.25
MAX_BATCH = 2000
MAX_WAITING = 100_000
PAGE = 100

_OFFSET = re.compile(r"[0-9]{1,15}-[0-9]{1,15}")


class Sender(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    name: str
    avatar: str | None = None


class GiftEvent(msgspec.Struct, gc=False):
    id: str
    lane: str
    tier: str
    gift: str
    price: int
    currency: str
    quantity: int
    sender: Sender | None
    to: str
    combo_id: str | None
    combo_count: int = 0


class News(msgspec.Struct, array_like=True):
    """Only a wake-up: a listener that misses it finds the same gifts in the log."""

    rooms: list[str]
    top_tier: bool


class Cursor(NamedTuple):
    epoch: str = ""
    offset: str = "0-0"

    @property
    def is_valid(self) -> bool:
        return (
            self.epoch.isascii() and self.epoch.isalnum() and bool(_OFFSET.fullmatch(self.offset))
        )

    @property
    def count_so_far(self) -> int:
        return int(self.offset.partition("-")[2])


class Page(NamedTuple):
    events: list[GiftEvent]
    end: Cursor
    follows: bool  # nothing is missing between the cursor that was given and these events
    more: bool


class _Offer(NamedTuple):
    room: str
    event: GiftEvent
    combo: str
    at_ms: int


_encode = msgspec.json.Encoder().encode
_decode_entry = msgspec.json.Decoder(list[tuple[int, GiftEvent]]).decode


class Writer:
    """Appends in the background, so a send never waits for the bus."""

    def __init__(self) -> None:
        self._waiting: deque[_Offer] = deque(maxlen=MAX_WAITING)
        self._flusher: asyncio.Task[None] | None = None
        self._log = OutageLog(logger, "The room log")

    def offer(self, room: str, event: GiftEvent, *, combo: str, at_ms: int) -> None:
        """The log drops a repeat. Events under one `combo` are counted together."""
        self._waiting.append(_Offer(room, event, combo, at_ms))
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._flush())

    async def finish(self, patience_s: float) -> None:
        if self._flusher:
            await asyncio.wait([self._flusher], timeout=patience_s)

    async def _flush(self) -> None:
        batch: list[_Offer] = []
        while batch or self._waiting:
            batch = batch or [
                self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))
            ]
            with self._log:
                await _append(batch)
                batch = []
            if batch or len(self._waiting) < MAX_BATCH:
                await asyncio.sleep(RETRY_S if batch else FLUSH_EVERY_S)
        self._flusher = None


async def _append(batch: Sequence[_Offer]) -> None:
    rooms = defaultdict(list)
    oldest_ms = now_ms() - FRESH_MS
    for room, event, combo, at_ms in batch:
        if at_ms > oldest_ms:
            slot = str(at_ms // 10_000)
            rooms[room].append((event.id, slot, combo, event.quantity, _encode(event).decode()))
    if rooms:
        news = News(list(rooms), any(offer.event.tier == "top" for offer in batch))
        args = ("append", secrets.token_hex(6), pack(rooms), NEWS_CHANNEL, pack(news))
        await script("log").arun(bus(), [], *args)


async def read(cursors: Sequence[tuple[str, Cursor]], up_to: str = "+") -> list[Page]:
    """For each room, what follows its cursor. An empty cursor is moved to the log's end."""
    asks = [(room, cursor.epoch, cursor.offset, up_to, PAGE) for room, cursor in cursors]
    replies = await script("log").arun(bus(), [], "read", secrets.token_hex(6), pack(asks))
    return [_page(cursor, *reply) for (_, cursor), reply in zip(cursors, replies, strict=True)]


def _page(after: Cursor, epoch: bytes, head: bytes, entries: list[list[bytes]]) -> Page:
    end = Cursor(epoch.decode(), (entries[-1][0] if entries else head).decode())
    events = []
    for _, entry in entries:
        for count, event in _decode_entry(entry):
            event.combo_count = count
            events.append(event)
    follows = end.epoch == after.epoch and end.count_so_far == after.count_so_far + len(entries)
    return Page(events, end, follows, more=len(entries) == PAGE)


writer = Writer()
