"""What one viewer's socket receives in a storm."""

import json
import time
from bisect import bisect_right
from contextlib import suppress

from benchmarks.playback import Storm
from benchmarks.rig import running_rig

QUIET_S = 2


def receive(socket):
    frames = []
    with suppress(TimeoutError):
        while True:
            text = socket.connection.recv(QUIET_S, decode=False)
            frames.append((time.time(), len(text), json.loads(text)))
    return frames


def worst_second_bytes(frames):
    def top_tier_bytes(frame):
        events = [event for event in frame.get("events", []) if event["tier"] == "top"]
        return sum(len(json.dumps(event, separators=(",", ":"))) + 1 for event in events)

    times = [at for at, _, _ in frames]
    sizes = [size - top_tier_bytes(frame) for _, size, frame in frames]
    return max(sum(sizes[first : bisect_right(times, at + 1)]) for first, at in enumerate(times))


def slowest_top_tier_ms(frames):
    """An order's id begins with the time at which it was made."""
    return max(
        at * 1000 - int(event["id"][:11], 16)
        for at, _, frame in frames
        for event in frame.get("events", [])
        if event["tier"] == "top"
    )


def measure(report, scaled):
    columns = ("Sent", "Shown or summarised", "Worst second without the top tier, KB")
    with (
        running_rig(users=5000, rooms=1, demo=True) as rig,
        report.table("stream", "Gifts/s", *columns, "Slowest top tier, ms") as row,
    ):
        storm = Storm(rig)
        for rate in (50, 1000, 5000):
            with storm.streamer.watch(storm.room) as socket:
                storm.start(rate, scaled(12))
                frames = receive(socket)
            sent_per_s = storm.finish()
            items = [i for _, _, f in frames for i in f.get("events", []) + f.get("summary", [])]
            row(
                sent_per_s,
                storm.tally.served + storm.top_tier.total(),
                sum(item["quantity"] for item in items),
                f"{worst_second_bytes(frames) / 1000:.1f}",
                slowest_top_tier_ms(frames),
            )
