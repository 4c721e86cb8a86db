from hashlib import sha256
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests import effects
from tests.browser.chromium import Memory
from tests.client import eventually

# The slowest to come: it starts WebGL in software.
PRELOADED = "window.Vap?.canWebGL()"
WHITE = "document.body.style.background = 'white'"


@pytest.fixture
def patron(platform):
    return platform.new_viewer(coins=10**6, name="Patron")


def shows_the_ball(page):
    """Red in the middle, and the page's white where the effect is transparent."""
    shot = Image.open(BytesIO(page.screenshot())).convert("RGB")
    (red, green, _), corner = shot.getpixel((200, 330)), shot.getpixel((390, 170))
    return red > 220 and green < 40 and min(corner) > 240


@pytest.mark.parametrize("name", effects.FILES)
def test_an_effect_plays_twice_on_one_player_and_leaves(
    embed, patron, room, gifts_with_effects, name
):
    page = embed(patron)
    page.evaluate(WHITE)
    page.wait_for_function(PRELOADED)
    players = []
    for _ in range(2):
        patron.send(room, gifts_with_effects[name]).raise_for_status()
        eventually(lambda: shows_the_ball(page))
        expect(page.locator(".caption")).to_contain_text("Patron sent")
        players.append(page.locator(".effect > *").element_handle())
        page.wait_for_timeout(1100)  # past the watchdog's first look
        assert page.locator(".fallback").count() == 0
        expect(page.locator(".play")).to_have_count(0)

    assert page.evaluate("([first, second]) => first === second", players)
    assert page.locator("video, canvas").count() == 0


@pytest.mark.heavy
def test_broken_effects_fall_back_and_free_the_lane(platform, new_page, embed, patron, room):
    def gift_with(name, form, content=b"noise"):
        effect = {"url": f"/effects/{name}", "format": form, "duration_ms": 30_000}
        effect["sha256"] = sha256(content).hexdigest()
        if name != "missing":
            answer = (
                (lambda route: None)
                if name == "stalled"
                else (lambda route: route.fulfill(body=content))
            )
            page.route(f"**/effects/{name}", answer)
        return platform.new_gift(1000, "fullscreen", effect=effect)

    page = new_page()
    gifts = [gift_with("missing", "svga", b"1"), gift_with("stalled", "lottie", b"2")]
    gifts += [gift_with(form, form, form.encode()) for form in effects.FILES]
    gifts += [gift_with("no-video", "vap", effects.vap().removeprefix(effects.plain_video()))]
    page.wait_for_timeout(300)
    embed(patron, page)
    for gift in gifts:
        patron.send(room, gift).raise_for_status()

    for gift in gifts:
        play = page.locator(".play", has_text=gift)
        expect(play.locator(".fallback")).to_be_visible(timeout=8000)
    expect(page.locator(".play")).to_have_count(0)
    for gift in gifts:
        platform.put(
            f"gifts/{gift}", {"name": "x", "price": 1000, "lane": "fullscreen", "effect": None}
        )


def test_a_video_that_stops_moving_gives_way_to_the_fallback(
    platform, embed, patron, room, gifts_with_effects
):
    [vap] = [g for g in platform.everything("gifts") if g["id"] == gifts_with_effects["vap"]]
    gift = platform.new_gift(1000, "fullscreen", effect={**vap["effect"], "duration_ms": 30_000})
    page = embed(patron)
    page.wait_for_function("(id) => room.gifts.some((gift) => gift.id === id)", arg=gift)
    page.wait_for_function(PRELOADED)
    patron.send(room, gift)
    page.wait_for_function("document.querySelector('video')?.currentTime > 0")
    page.evaluate("document.querySelector('video').pause()")

    expect(page.locator(".fallback")).to_be_visible()
    expect(page.locator(".play")).to_have_count(0)


def test_reduced_motion_gets_a_still_card_and_downloads_no_effect(new_page, embed, patron, room):
    page, asked = new_page(reduced_motion="reduce"), []
    page.on("request", lambda request: asked.append(request.url))
    embed(patron, page)
    patron.send(room, "rocket")

    expect(page.locator(".play .fallback img")).to_be_visible()
    assert page.locator(".stage").evaluate("(s) => s.getAnimations({subtree: true}).length") == 0
    assert not [
        url for url in asked if "effect." in url or ("/assets/" in url and url.endswith("svg"))
    ]


def test_a_low_end_device_plays_effects_only_for_the_top_tier(new_page, embed, patron, room):
    page = new_page()
    page.add_init_script("Object.defineProperty(navigator, 'deviceMemory', {value: 1})")
    embed(patron, page)
    for gift in ("fireworks", "rocket"):
        patron.send(room, gift)
        expect(page.locator(".caption")).to_contain_text(gift.title())
        expect(page.locator(".effect > img")).to_have_count(int(gift == "rocket"))


PLAY_MANY = """async ([server, rounds]) => {
  const { Effects } = await import(`${server}/static/giftroom/effects/effects.js`);
  const { browserClock: clock } = await import(`${server}/static/giftroom/time.js`);
  window.effects ??= new Effects({ clock, budgetBytes: 1e8, onOutcome() {} });
  for (let round = 0; round < rounds; round++) {
    for (const effect of room.gifts.filter(({ id }) => ids.includes(id)).map((g) => g.effect)) {
      let stop;
      await new Promise((onBegin, onFail) => {
        stop = effects.play(effect, document.getElementById("stage"), { onBegin, onFail });
      });
      stop();
    }
  }
}"""


def test_players_leak_nothing_and_outlast_the_limit_on_webgl(
    live, embed, patron, gifts_with_effects
):
    page = embed(patron)
    page.evaluate("(ids) => { window.ids = ids }", list(gifts_with_effects.values()))
    page.wait_for_function(PRELOADED)
    memory = Memory(page)
    page.evaluate(PLAY_MANY, [live.url, 5])
    before = memory.read()
    page.evaluate(PLAY_MANY, [live.url, 25])
    after = memory.read()

    assert after["nodes"] <= before["nodes"] + 10
    assert after["listeners"] <= before["listeners"] + 2
    assert after["heap"] < before["heap"] + 600_000
