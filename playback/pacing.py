"""Keeps what a viewer receives under 20 KB in any second, top-tier gifts aside."""

from gifts.room_log import Page
from playback.frames import RESERVE_BYTES, build_frame, size_of
from playback.wire import as_packet

# The two add up to a second's most. The rest of the 20 KB is for balances and heartbeats.
BYTES_PER_S = 12_000
BURST_BYTES = 7_000
# Large frames double the cost of a write, so a crowd's events share this, down to a handful each.
EVENT_BYTES_FOR_ALL = 10_000_000
FEWEST_EVENT_BYTES = 1200
LONGEST_PAUSE_S = (BURST_BYTES - RESERVE_BYTES) / BYTES_PER_S


class Bucket:
    """A token bucket that may go into debt."""

    __slots__ = ("_at_s", "_capacity", "_level", "_per_s")

    def __init__(self, per_s: float, capacity: float) -> None:
        self._per_s = per_s
        self._capacity = self._level = capacity
        self._at_s = 0.0

    def level(self, now_s: float) -> float:
        self._level = min(self._level + (now_s - self._at_s) * self._per_s, self._capacity)
        self._at_s = now_s
        return self._level

    def spend(self, amount: float, now_s: float) -> None:
        self._level = self.level(now_s) - amount


class Pacer:
    """One room's allowance in one process."""

    def __init__(self) -> None:
        self._bytes = Bucket(BYTES_PER_S, BURST_BYTES)
        self.next_frame_at_s = 0.0

    def packet_for(self, page: Page, viewers: int, now_s: float) -> bytes:
        most_bytes = RESERVE_BYTES + max(EVENT_BYTES_FOR_ALL // max(viewers, 1), FEWEST_EVENT_BYTES)
        frame = build_frame(page.events, page.end, min(int(self._bytes.level(now_s)), most_bytes))
        packet = as_packet(frame)
        top_tier_bytes = size_of(event for event in frame.events if event.tier == "top")
        self._bytes.spend(len(packet) - top_tier_bytes, now_s)
        # With many kinds of gift, fewer frames keep summaries to half of the allowance.
        pause_s = 2 * size_of(frame.summary) / BYTES_PER_S
        self.next_frame_at_s = now_s + min(pause_s, LONGEST_PAUSE_S)
        return packet

    def admits(self, packet: bytes, now_s: float) -> bool:
        """For a frame that can wait, and is charged if it need not."""
        if fits := len(packet) <= self._bytes.level(now_s):
            self._bytes.spend(len(packet), now_s)
        return fits
