from playwright.sync_api import expect

from tests.client import eventually
from tests.staff import PASSWORD


def test_a_gift_sent_on_the_demo_page_arrives_in_another_window(open_page):
    sender, watcher = open_page("/"), open_page("/demo")
    expect(watcher.locator("#status")).to_have_text("LIVE")
    for _ in range(3):
        sender.get_by_role("button", name="Rose").click()

    expect(watcher.locator(".bubble")).to_contain_text("\u00d73")
    expect(sender.locator("#balance")).to_have_text("9,970")
    expect(watcher.locator("#viewers")).to_have_text("2 watching")


def test_the_demos_storm_fills_every_lane(open_page):
    page = open_page("/demo")
    page.get_by_label("Room").select_option("studio")
    expect(page.locator("#status")).to_have_text("LIVE")
    page.get_by_role("button", name="Start a gift storm").click()

    for lane in (".effect > img", ".banner", ".bubble", ".summary"):
        expect(page.locator(lane).first).to_be_visible(timeout=10_000)


def test_the_api_reference_renders(open_page):
    expect(open_page("/api/docs").get_by_text("Send gift")).to_be_visible()


def test_staff_pause_a_room_in_the_admin(live, staff, viewer, room, open_page):
    live.run("reconcile")
    page = open_page(f"/admin/gifts/room/{room}/change/")
    page.get_by_label("Username").fill(staff.name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.get_by_label("Paused by staff").check()
    page.get_by_role("button", name="Save", exact=True).click()
    eventually(lambda: viewer.send(room).status_code == 409)

    for listing in ("Gifts", "Policy", "API keys", "Reconciliations"):
        page.locator("#nav-sidebar th").get_by_role("link", name=listing).click()
        page.locator("#result_list tbody th a").first.click()
        expect(page.locator("fieldset").first).to_be_visible()
