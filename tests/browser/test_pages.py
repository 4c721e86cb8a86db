import re

from playwright.sync_api import expect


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


def test_the_demo_shows_a_battle_and_a_leaderboard_and_so_does_its_overlay(open_page):
    page = open_page("/demo")
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="OBS overlay").click()
    page.get_by_role("button", name="Start a PK battle").click()
    expect(page.locator(".bell")).to_contain_text("PK 0:2")
    for _ in range(3):
        page.get_by_role("button", name="Planet").click()

    for each in (page, opened.value):
        expect(each.locator(".rank").first).to_contain_text(
            page.locator("#name").inner_text(), timeout=15_000
        )
        expect(each.locator(".side").first).to_have_text(
            re.compile(r"(9|1\d),\d{3}Late-night lobby"), timeout=15_000
        )
    expect(page.locator("#rank")).to_have_text("You: #1")
    page.get_by_label("Leaderboard").select_option("all")
    expect(page.locator(".board")).to_contain_text("Top of all time")
