import time
from io import BytesIO

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.client import eventually

EXPOSE_SOCKET = """WebSocket = class extends WebSocket {
  constructor(...given) { super(...given); window.socket = this }
}"""
HIDE = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_fast_taps_show_at_once_and_cost_few_requests(embed, viewer):
    page = embed(viewer)
    page.wait_for_function("room.balance() === 1000")
    first_tap = "(stage) => room.send('heart') && stage.textContent"
    assert page.locator(".stage").evaluate(first_tap).endswith("\u00d71")
    for _ in range(79):
        page.evaluate("room.send('heart')")
        page.wait_for_timeout(20)

    assert page.evaluate("room.balance()") <= 920
    eventually(lambda: viewer.balance() == 920)
    expect(page.locator(".bubble.own")).to_have_text(f"{viewer.id}\u00d780")
    assert len(list(viewer.everything("orders"))) <= 8
    assert page.evaluate("refusals") == []


def test_a_send_whose_answer_is_lost_is_charged_once_and_plays_once(embed, viewer):
    def lose_the_answer(route):
        keys.append(route.request.headers["idempotency-key"])
        answer = route.fetch()
        route.abort() if len(keys) < 3 else route.fulfill(response=answer)

    page, keys = embed(viewer), []
    page.route("**/rooms/*/gifts", lose_the_answer)
    page.evaluate("room.send('rocket')")
    expect(page.locator(".caption.own")).to_contain_text("sent Rocket")
    expect(page.locator(".play")).to_have_count(0, timeout=6000)

    assert (len(keys), len(set(keys)), viewer.balance()) == (3, 1, 0)
    assert page.evaluate("room.send('heart')") is False
    assert page.evaluate("refusals[0].message") == "Your balance is too low."


def test_a_page_that_is_cut_off_resumes_and_plays_only_what_it_missed(
    platform, new_page, embed, viewer, room
):
    page = new_page()
    page.add_init_script(EXPOSE_SOCKET)
    embed(viewer, page)
    platform.new_viewer(coins=100, name="Before").send(room, "star")
    expect(page.locator(".banner")).to_have_count(1)
    page.evaluate("socket.close()")
    platform.new_viewer(coins=100, name="Meanwhile").send(room, "star")

    expect(page.locator(".banner .name")).to_have_text(["Before", "Meanwhile"])


def test_the_token_is_renewed_on_the_open_socket(platform, new_page, embed, viewer):
    page, sockets, issued = new_page(), [], []
    page.on("websocket", lambda socket: sockets.append(socket))

    def new_token():
        issued.append(platform.token(viewer.id, exp=int(time.time()) + 4))
        return issued[-1]

    page.expose_function("newToken", new_token)
    embed(viewer, page, token=None)
    page.wait_for_timeout(5000)

    assert (len(sockets), page.evaluate("room.status")) == (1, "live")
    assert len(issued) >= 3


@pytest.mark.parametrize("language", ["en", "zh-CN"])
def test_names_are_text_and_stay_inside_their_banners(platform, embed, viewer, room, language):
    names = ["<img src=x onerror=alert(1)>", "👩‍👩‍👧 小明", "W" * 100, "\u202eخير"]
    page = embed(viewer, language=language)
    for name in names:
        platform.new_viewer(coins=100, name=name).send(room, "star")
        expect(page.locator(".banner .name").last).to_have_text(name)
    viewer.send(room, "star", anonymous=True)

    anonymous = {"en": "Someone sent Star", "zh-CN": "神秘人 送出 Star"}[language]
    expect(page.locator(".banner").last).to_contain_text(anonymous)
    for banner in page.locator(".banner").all():
        assert banner.evaluate("(b) => b.scrollWidth <= b.clientWidth && b.offsetWidth < 320")
    assert page.locator("img[src=x]").count() == 0


def test_a_hidden_page_draws_nothing_and_plays_the_rocket_on_return(platform, embed, viewer, room):
    page = embed(viewer)
    page.evaluate(HIDE, True)
    fan = platform.new_viewer(coins=2000, name="Fan")
    fan.send(room, "rocket")
    fan.send(room, "heart", 7)
    page.wait_for_timeout(500)
    assert page.locator(".stage > * > *").count() == 0

    page.evaluate(HIDE, False)
    expect(page.locator(".caption")).to_contain_text("Fan sent Rocket")
    expect(page.locator(".summary")).to_have_text("1 person sent Heart\u00d77")


def test_a_hidden_page_stops_listening_once_it_holds_a_hundred_gifts(platform, embed, viewer, room):
    page = embed(viewer)
    page.evaluate(HIDE, True)
    for fan in [platform.new_viewer(coins=50_000) for _ in range(2)]:
        for _ in range(50):
            fan.send(room, "rocket")
    page.wait_for_function("room.status === 'idle'")

    page.evaluate(HIDE, False)
    page.wait_for_function("room.status === 'live'")


def test_the_page_follows_the_room_and_leaves_nothing_behind(platform, embed, viewer, room):
    page = embed(viewer)
    gift = platform.new_gift(7)
    platform.top_up(viewer.id, 500)
    platform.put(f"rooms/{room}", {"paused": True})
    page.wait_for_function("room.state.paused && room.balance() === 1500")
    page.wait_for_function("(id) => room.gifts.some((gift) => gift.id === id)", arg=gift)
    assert page.evaluate("room.send('heart') || refusals[0].code") == "room_paused"

    page.evaluate("room.leave()")
    assert page.locator("#stage *").count() == 0
    eventually(lambda: platform.get(f"rooms/{room}").json()["viewers"] == 0)


def test_the_overlay_is_transparent_and_goes_blank_when_revoked(platform, new_page, viewer, room):
    page = new_page()
    with page.expect_websocket() as opening:
        page.goto(platform.post(f"rooms/{room}/overlay").json()["url"])
    opening.value.wait_for_event("framereceived")
    viewer.send(room, "rocket")
    expect(page.locator(".caption")).to_contain_text("sent Rocket")
    corner = page.screenshot(omit_background=True, clip={"x": 0, "y": 0, "width": 9, "height": 9})
    assert Image.open(BytesIO(corner)).getpixel((4, 4))[3] == 0

    platform.call("DELETE", f"rooms/{room}/overlay")
    expect(page.locator(".stage")).to_have_count(0)


@pytest.mark.heavy
def test_the_clients_telemetry_reaches_prometheus(platform, embed, viewer, room):
    def read():
        return {name: platform.metric(f"giftroom_client_{name}") for name in expected}

    expected = {
        'renders_total{format="svg",outcome="played"}': 1,
        'drops_total{reason="hidden",tier="mid"}': 1,
        "combo_gifts_total": 4,
        "combo_updates_total": 1,
        "fullscreen_wait_seconds_count": 1,
        "memory_growth_bytes_count": 1,
    }
    before, page, fan = read(), embed(viewer), platform.new_viewer(coins=2000)
    fan.send(room, "heart", 4)
    fan.send(room, "rocket")
    expect(page.locator(".effect > img")).to_be_visible()
    expect(page.locator(".play")).to_have_count(0, timeout=10_000)
    page.evaluate(HIDE, True)
    page.evaluate("room.addEventListener('gifts', () => { window.hasCome = true })")
    fan.send(room, "star")
    page.wait_for_function("window.hasCome")

    # In real time, since Playwright's clock hides the heap's size.
    eventually(lambda: {name: now - before[name] for name, now in read().items()} == expected, 20)
