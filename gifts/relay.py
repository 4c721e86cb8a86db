"""Passes the committed feed on to the bus: top-tier gifts once more, and changes of balance."""

import time
from collections import deque
from collections.abc import Iterator, Sequence

from gifts import room_log
from gifts.announcing import offer_of
from gifts.bus import NEWS_CHANNEL, News, blocking_bus
from gifts.ledger import details_of
from gifts.room_log import Offer, Sender
from wallet.books import feed
from wallet.books.shards import read_state
from wallet.cache.protocol import pack
from wallet.transfers import Kind, Status, Transfer, now_ms

BATCH = 2000
# A credit or a void reaches the cache only after its commit, so it is told a second time.
TELL_AGAIN_S = 1.5


class Relay:
    """Any number may run for one shard: the log drops repeats, and news is only a wake-up."""

    def __init__(self, shard: str) -> None:
        self._shard = shard
        self._position_key = f"giftroom:relayed:{shard}"
        self._position: int | None = None  # outlasts a bus that comes back empty
        self._to_tell_again: deque[tuple[float, set[str]]] = deque()

    def step(self) -> int:
        """Relay the next entries, and return how many there were."""
        start = self._start()
        entries = feed.entries_after(self._shard, start, BATCH)
        room_log.append_from_ledger(list(_top_tier_offers(entries)))
        if users := {entry.user for entry in entries} | self._due_again():
            blocking_bus().publish(NEWS_CHANNEL, pack(News(wallets=list(users))))
        if late := {e.user for e in entries if not e.is_order or e.status is Status.VOIDED}:
            self._to_tell_again.append((time.monotonic() + TELL_AGAIN_S, late))
        self._position = start + len(entries)
        blocking_bus().set(self._position_key, self._position)
        return len(entries)

    def _start(self) -> int:
        stored = blocking_bus().get(self._position_key)
        position = self._position if stored is None else int(stored)
        if position is None:
            return feed.last_seq_before(self._shard, now_ms() - room_log.FRESH_MS)
        # A ledger that was restored is shorter than the position.
        return min(position, read_state(self._shard).last_seq)

    def _due_again(self) -> set[str]:
        users: set[str] = set()
        while self._to_tell_again and self._to_tell_again[0][0] <= time.monotonic():
            users |= self._to_tell_again.popleft()[1]
        return users


def _top_tier_offers(entries: Sequence[Transfer]) -> Iterator[Offer]:
    for entry in entries:
        # Looking for the text first spares decoding every cheap gift.
        if '"tier":"top"' in entry.details and entry.kind is Kind.GIFT:
            details = details_of(entry)
            if details and details.tier == "top" and entry.status is not Status.VOIDED:
                yield offer_of(
                    entry, details, Sender(entry.user, details.sender_name or entry.user)
                )
