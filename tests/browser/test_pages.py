from playwright.sync_api import expect

from tests.client import eventually, unique


def test_a_gift_sent_on_the_demo_page_arrives_in_another_window(platform, open_page):
    sender, watcher = open_page("/"), open_page("/demo")
    expect(watcher.locator("#connection")).to_contain_text("Live")
    for _ in range(3):
        sender.get_by_role("button", name="Rose").click()

    expect(watcher.locator("#feed li")).to_have_count(1)
    expect(watcher.locator("#feed li")).to_contain_text("sent Rose\u00d73")
    expect(sender.locator("#balance")).to_have_text("9,970 diamonds")

    platform.new_viewer(coins=1, name="<img src=x>").send("lobby")
    expect(watcher.locator("#feed li").last).to_contain_text("<img src=x> sent Heart")


def test_the_api_reference_renders(open_page):
    expect(open_page("/api/docs").get_by_text("Send gift")).to_be_visible()


def test_staff_pause_a_room_in_the_admin(live, viewer, room, open_page):
    name = unique("staff")
    create = f"User.objects.create_superuser({name!r}, password='correct horse')"
    assert live.run("shell", "-c", create).returncode == 0
    live.run("reconcile")
    page = open_page(f"/admin/gifts/room/{room}/change/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill("correct horse")
    page.get_by_role("button", name="Log in").click()
    page.get_by_label("Paused by staff").check()
    page.get_by_role("button", name="Save", exact=True).click()
    eventually(lambda: viewer.send(room).status_code == 409)

    for listing in ("Gifts", "Policy", "API keys", "Reconciliations"):
        page.locator("#nav-sidebar th").get_by_role("link", name=listing).click()
        page.locator("#result_list tbody th a").first.click()
        expect(page.locator("fieldset").first).to_be_visible()
