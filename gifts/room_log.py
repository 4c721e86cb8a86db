"""The last minute of each room's gifts, on the bus, in one order for every process."""

import asyncio
import logging
import re
import secrets
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from gifts.bus import NEWS_CHANNEL, News, blocking_bus, bus, script
from wallet.cache.connections import Argument
from wallet.cache.protocol import pack
from wallet.outages import OutageLog
from wallet.transfers import now_ms

logger = logging.getLogger(__name__)

# A gift is offered for this long after it was accepted. The log remembers it for twice as long,
# so a repeat is dropped however late it comes.
FRESH_MS = 60_000
TOP_TIER_FRESH_MS = 3_600_000
FLUSH_EVERY_S = 0.08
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

    def is_ahead_of(self, other: "Cursor") -> bool:
        """True of another epoch too, which may be the newer one."""
        return self.epoch != other.epoch or self.count_so_far > other.count_so_far


class Page(NamedTuple):
    events: list[GiftEvent]
    end: Cursor
    follows: bool  # nothing is missing between the cursor that was given and these events
    more: bool


class Offer(NamedTuple):
    """The log drops a repeat. Events under one `combo` are counted together."""

    room: str
    event: GiftEvent
    combo: str
    at_ms: int


_encode = msgspec.json.Encoder().encode
_decode_entry = msgspec.json.Decoder(list[tuple[int, GiftEvent]]).decode


class Writer:
    """Appends in the background, so a send never waits for the bus."""

    def __init__(self) -> None:
        self._waiting: deque[Offer] = deque(maxlen=MAX_WAITING)
        self._flusher: asyncio.Task[None] | None = None
        self._top_tier_waits = asyncio.Event()
        self._log = OutageLog(logger, "The room log")

    def offer(self, offer: Offer) -> None:
        self._waiting.append(offer)
        if offer.event.tier == "top":
            self._top_tier_waits.set()
        if self._flusher is None:
            self._flusher = asyncio.create_task(self._flush())

    async def finish(self, patience_s: float) -> None:
        if self._flusher:
            await asyncio.wait([self._flusher], timeout=patience_s)

    async def _flush(self) -> None:
        batch: list[Offer] = []
        while batch or self._waiting:
            if not batch:
                self._top_tier_waits.clear()
                batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))]
            with self._log:
                if args := _append_args(batch, FRESH_MS):
                    await script("log").arun(bus(), [], *args)
                batch = []
            if batch:
                await asyncio.sleep(RETRY_S)
            elif len(self._waiting) < MAX_BATCH:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._top_tier_waits.wait(), FLUSH_EVERY_S)
        self._flusher = None


def append_from_ledger(top_tier_offers: Sequence[Offer]) -> None:
    """For gifts whose web process may have died, or found no bus, before it could append them."""
    if args := _append_args(top_tier_offers, TOP_TIER_FRESH_MS):
        script("log").run(blocking_bus(), [], *args)


def _append_args(offers: Sequence[Offer], fresh_ms: int) -> list[Argument] | None:
    rooms, top_tier_rooms = defaultdict(list), set()
    oldest_ms = now_ms() - fresh_ms
    for room, event, combo, at_ms in offers:
        if at_ms > oldest_ms:
            if event.tier == "top":
                top_tier_rooms.add(room)
                slot, remember_s = f"top:{at_ms // 600_000}", TOP_TIER_FRESH_MS * 2 // 1000
            else:
                slot, remember_s = str(at_ms // 10_000), FRESH_MS * 2 // 1000
            text = _encode(event).decode()
            rooms[room].append((event.id, slot, remember_s, combo, event.quantity, text))
    if not rooms:
        return None
    news = News(list(rooms), list(top_tier_rooms))
    return ["append", secrets.token_hex(6), pack(rooms), NEWS_CHANNEL, pack(news)]


async def read(cursors: Sequence[tuple[str, Cursor]], most: int = PAGE) -> list[Page]:
    """For each room, what follows its cursor. An empty cursor is moved to the log's end."""
    asks = [(room, cursor.epoch, cursor.offset, most) for room, cursor in cursors]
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
