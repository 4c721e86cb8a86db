"""A gift storm in a throttled Chromium, end to end."""

import threading
import time
from collections import Counter
from itertools import cycle, product
from pathlib import Path

from benchmarks.load import run_load
from benchmarks.rig import GIFTS, running_rig
from tests import effects
from tests.browser.chromium import Memory, chromium, join, open_platforms_page
from tests.staff import Staff

THROTTLE = 4
PHONE = {"viewport": {"width": 390, "height": 700}}
TOP_TIER_EVERY_S = 3
BURST, BURST_EVERY_S, FIRST_BURST_S = 50, 60, 9
LAST_PLAYS_S = 45
COLUMNS = ("Gifts/s", "Client", "Frames/s", "Within 33 ms", "p95 ms", "Top tier lost", "Fallbacks")
CLIENTS = {
    "giftroom": None,
    "On arrival, the same stream": "{room}",
    "On arrival, every gift": "{room}/feed",
}


class Storm:
    """Real sends into one room: the rig's cheap gifts at a fixed rate, and top-tier ones."""

    def __init__(self, rig):
        self.rig, [self.room] = rig, rig.rooms
        rig.fund()
        platform = rig.platform
        self.streamer = platform.new_viewer(user=f"host-{self.room}")
        self.patrons = [platform.new_viewer(coins=10**9) for _ in range(BURST)]
        for gift, (price, lane) in GIFTS.items():
            looks = {"name": gift.title(), "icon_url": f"/static/demo/{gift}.svg"}
            platform.put(f"gifts/{gift}", {"price": price, "lane": lane, **looks})
        staff = Staff(rig.stack)
        for name, (filename, make) in effects.FILES.items():
            staff.add_gift(name, new_effect=(filename, make()))
        time.sleep(1)

    def start(self, rate, seconds):
        self.top_tier = Counter()
        self.threads = [
            threading.Thread(target=target, args=(rate, seconds))
            for target in (self._send_cheap, self._send_top_tier)
        ]
        for thread in self.threads:
            thread.start()

    def finish(self):
        for thread in self.threads:
            thread.join()
        return self.tally.statuses[201] / self.tally.seconds

    def _send_cheap(self, rate, seconds):
        sends = self.rig.sends()
        self.tally = run_load(self.rig.http, sends, connections=64, seconds=seconds, rate=rate)

    def _send_top_tier(self, rate, seconds):
        started = time.monotonic()
        turns = zip(cycle(self.patrons), cycle(["rocket", "svga", "lottie", "vap"]))
        for at_s in range(0, seconds, TOP_TIER_EVERY_S):
            time.sleep(max(0, started + at_s - time.monotonic()))
            for _ in range(BURST if at_s % BURST_EVERY_S == FIRST_BURST_S else 1):
                patron, gift = next(turns)
                patron.send(self.room, gift).raise_for_status()
                self.top_tier[patron.id] += 1


class Watcher:
    def __init__(self, browser, storm, socket_path):
        self.gaps, self.seen, self.fallbacks = Counter(), Counter(), 0
        self.page = page = browser.new_page(**PHONE)
        server, streamer = storm.rig.stack.url, storm.streamer
        page.expose_function("report", lambda report: self._note(**report))
        open_platforms_page(page, server)
        page.add_script_tag(path=Path(__file__).with_suffix(".js"))
        if socket_path:
            gifts = list(storm.rig.platform.everything("gifts"))
            for gift in gifts:
                gift["icon_url"] = gift["icon_url"] and server + gift["icon_url"]
                if gift["effect"]:
                    gift["effect"]["url"] = server + gift["effect"]["url"]
            url = streamer.socket_url(socket_path.format(room=storm.room))
            options = {"server": server, "socketUrl": url, "token": streamer.credential}
            page.evaluate("playOnArrival", {**options, "gifts": gifts})
        else:
            join(page, server, room=storm.room, token=streamer.credential)
            page.locator(".stage").evaluate("(stage) => watchTopTier(stage)")
        page.wait_for_timeout(1000)
        self.memory = Memory(page)
        self.memory.devtools.send("Emulation.setCPUThrottlingRate", {"rate": THROTTLE})
        page.evaluate("countFrames()")

    def _note(self, gaps=(), seen=(), fallbacks=0):
        self.gaps.update(gaps)
        self.fallbacks += fallbacks
        for name, quantity in seen:
            self.seen[name] += quantity


def watch(storm, name, rate, seconds, memory_every_s):
    """The cells under `COLUMNS`, and the readings of memory."""
    with chromium() as browser:
        watcher = Watcher(browser, storm, CLIENTS[name])
        storm.start(rate, seconds)
        started, readings = time.monotonic(), []
        for at_s in [*range(memory_every_s, seconds, memory_every_s), seconds]:
            watcher.page.wait_for_timeout(1000 * max(0, started + at_s - time.monotonic()))
            gaps = sorted(watcher.gaps.elements())
            if not CLIENTS[name]:
                readings.append((at_s, watcher.memory.read()))
        sent_per_s, lost = storm.finish(), ""
        if not CLIENTS[name]:
            while (
                storm.top_tier - watcher.seen
                and time.monotonic() < started + seconds + LAST_PLAYS_S
            ):
                watcher.page.wait_for_timeout(500)
            lost = f"{(storm.top_tier - watcher.seen).total()} of {storm.top_tier.total():,}"
    cells = (
        f"{sent_per_s:,.0f}",
        name,
        f"{len(gaps) / seconds:.0f}",
        f"{sum(gap <= 33 for gap in gaps) / max(len(gaps), 1):.1%}",
        f"{gaps[len(gaps) * 95 // 100]}" if gaps else "",
        lost,
        f"{watcher.fallbacks}" if lost else "",
    )
    return cells, readings


def measure(report, scaled):
    with (
        running_rig(users=5000, rooms=1, workers=1, demo=True) as rig,
        report.table("client", *COLUMNS) as row,
    ):
        storm, seconds = Storm(rig), scaled(30)
        for rate, name in product((50, 1000), CLIENTS):
            row(*watch(storm, name, rate, seconds, memory_every_s=seconds)[0])


def measure_long_storm(report, scaled):
    with running_rig(users=5000, rooms=1, workers=1, demo=True) as rig:
        cells, readings = watch(Storm(rig), "giftroom", 1000, 6 * scaled(300), scaled(300))
    with report.table("storm", *COLUMNS) as row:
        row(*cells)
    with report.table("storm-memory", "After minutes", "Heap, MB", "DOM nodes", "Listeners") as row:
        for at_s, reading in readings:
            row(at_s / 60, f"{reading['heap'] / 1e6:.2f}", reading["nodes"], reading["listeners"])
