from collections import Counter
from itertools import cycle
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import Memory
from tests.client import at_once

INSTRUMENTS = Path(__file__).parents[2] / "benchmarks" / "playback.js"


@pytest.mark.heavy
def test_a_storm_loses_no_top_tier_gift_and_leaves_nothing_behind(
    platform, new_page, embed, viewer, room
):
    def storm():
        fans = [platform.new_viewer(coins=10**6) for _ in range(40)]
        gifts = ["rocket"] * 14 + ["heart", "rose", "lollipop", "star", "heart"] * 120
        sends = list(zip(cycle(fans), gifts))

        def send_share(number):
            for fan, gift in sends[number::8]:
                fan.send(room, gift, combo_id="c").raise_for_status()

        at_once(8, send_share)
        sent.update(fan.id for fan, gift in sends if gift == "rocket")
        # On the page's own clock, a minute passes in a moment.
        for _ in range(120):
            page.clock.run_for(500)
        expect(page.locator(".stage > * > *")).to_have_count(0)
        return memory.read()

    sent, seen = Counter(), Counter()
    page = new_page()
    page.clock.install()
    embed(viewer, page)
    page.expose_function("report", lambda report: seen.update(dict(report.get("seen", ()))))
    page.add_script_tag(path=INSTRUMENTS)
    page.locator(".stage").evaluate("(stage) => watchTopTier(stage)")
    memory = Memory(page)
    first, *_, last = [storm() for _ in range(5)]

    assert seen == sent
    # Images that the browser still caches count as nodes. One storm makes several times as many.
    assert last["nodes"] <= first["nodes"] + 250
    assert last["listeners"] <= first["listeners"] + 2
    assert last["heap"] < first["heap"] + 500_000
