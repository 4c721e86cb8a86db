"""Each of the three jobs, from the first page to the last."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.client import eventually, unique
from tests.faults.arena import open_arena
from tests.staff import PASSWORD, code_for, new_account


@pytest.fixture
def desk_of(live, new_page):
    def desk_of(staff, **options):
        page = new_page(viewport={"width": 1280, "height": 900}, **options)
        cookies = staff.http.cookies.items()
        page.context.add_cookies([{"name": k, "value": v, "url": live.url} for k, v in cookies])
        page.goto(f"{live.url}/admin/")
        return page

    return desk_of


def click(page, name):
    page.get_by_role("link", name=name).or_(page.get_by_role("button", name=name)).first.click()


def test_support_refunds_what_a_child_sent(desk_of, support, colleague, platform, room):
    parent = platform.new_viewer(coins=10_000)
    order = [parent.send(room, gift).json()["id"] for gift in ("rose", "planet", "planet")][-1]
    eventually(lambda: parent.status_of(order) == "confirmed")
    page = desk_of(support)
    page.get_by_role("searchbox").fill(order)
    page.keyboard.press("Enter")
    click(page, parent.id)
    expect(page.locator(".big")).to_have_text("3,990")
    page.get_by_label("Tick all").check()
    page.locator("#statement tr", has_text="rose").get_by_role("checkbox").uncheck()
    click(page, "Refund the ticked orders")
    expect(page.locator("#count")).to_have_text("2")
    page.get_by_label("Reason").fill("My child sent these")
    page.get_by_role("button", name="Ask for approval").dblclick()
    expect(page.locator("#live")).to_contain_text("A colleague must approve")

    second = desk_of(colleague)
    click(second, "Waiting for your approval")
    second.locator("tr", has_text=parent.id).get_by_role("link").click()
    second.get_by_role("button", name="Approve").click()
    expect(second.locator("#refunded")).to_have_text("+6,000 diamond")
    click(second, parent.id)
    click(second, "Freeze")
    second.get_by_label("Reason").fill("Until the parent calls")
    second.get_by_role("button", name="Freeze").click()
    expect(second.locator("h1")).to_contain_text("Frozen")
    expect(second.locator(".big")).to_have_text("9,990")


def test_operations_calm_a_room_and_its_viewers_are_told(desk_of, operations, open_page):
    viewer = open_page("/demo")
    viewer.get_by_label("Room").select_option("studio")
    expect(viewer.locator("#status")).to_have_text("LIVE")
    page = desk_of(operations)
    click(page, "Overview")
    viewer.get_by_role("button", name="Heart").click()
    expect(page.locator(".chart polyline").nth(1)).to_have_attribute(
        "points", re.compile(r",\d?\d\.\d"), timeout=10_000
    )
    page.locator("#rooms").get_by_role("link", name="studio").click(timeout=10_000)

    for switch, notice in (("Reduce effects", "are reduced"), ("Pause gifting", "are paused")):
        click(page, switch)
        page.get_by_label("Reason").fill("The database is hot")
        page.get_by_label("Ends after").fill("5")
        page.get_by_role("button", name=switch).click()
        expect(viewer.locator("#state")).to_contain_text(notice)
        if switch == "Reduce effects":
            viewer.get_by_role("button", name="Fireworks").click()
            expect(viewer.locator(".effect .fallback")).to_be_visible()
    expect(viewer.get_by_role("button", name="Heart")).to_be_disabled()
    expect(page.locator("#switches")).to_contain_text("The database is hot (demo-operations")

    for _ in range(2):
        click(page, "Lift")
        page.get_by_label("Reason").fill("It is over")
        page.get_by_role("button", name="Lift").click()
    expect(viewer.locator("#state")).to_be_hidden()


@pytest.mark.heavy
def test_operations_preview_every_format_of_effect(live, desk_of, operations, gifts_with_effects):
    page = desk_of(operations)
    for gift in gifts_with_effects.values():
        page.goto(f"{live.url}/admin/gifts/gift/{gift}/change/", wait_until="networkidle")
        page.get_by_role("button", name="Play").click()

        expect(page.locator("#effect-preview")).to_have_attribute(
            "data-outcome", "played", timeout=15_000
        )


def test_finance_see_that_the_books_hold_and_export_them(desk_of, finance, platform, room):
    currency, viewer = unique("coin"), platform.new_viewer()
    gift = platform.new_gift(3, currency=currency)
    platform.top_up(viewer.id, 500, currency=currency, provider="alipay")
    viewer.send(room, gift, 7)
    platform.refund(viewer.send(room, gift).json()["id"], reason="=HYPERLINK(1) 误操作")
    page = desk_of(finance)
    click(page, "Reconciliations")
    click(page, "Run now")
    expect(page.locator("#live")).to_contain_text("The books hold", timeout=30_000)

    click(page, "Daily report")
    sheet = page.locator(f'[data-currency="{currency}"]')
    for line, figure in {
        "alipay": "+500",
        "Spent on gifts": "24",
        "Closing": "479",
        "Streamers": "10.5",
    }.items():
        expect(sheet.locator("tr", has_text=line).locator("td").last).to_contain_text(figure)
    with page.expect_download() as download:
        click(page, "entries as CSV")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["currency"] == currency]
    assert [int(row["change"]) for row in rows] == [500, -21, -3, 3]
    assert rows[-1]["reason"] == "'=HYPERLINK(1) 误操作"


@pytest.mark.heavy
def test_a_newcomer_sets_up_a_second_factor_in_chinese(new_page):
    with open_arena() as arena:
        new_account(arena.stack, "newcomer")
        page = new_page(locale="zh-CN")
        page.goto(f"{arena.stack.url}/admin/overview/")
        page.locator("#id_username").fill("newcomer")
        page.locator("#id_password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.get_by_role("img", name="二维码")).to_be_visible()
        page.get_by_label("验证码").fill(code_for(page.content()))
        page.keyboard.press("Enter")
        expect(page.locator("#codes li")).to_have_count(8)
        click(page, "继续")
        expect(page.locator("h1")).to_have_text("运行总览")

        click(page, "English")
        expect(page.locator("h1")).to_have_text("Overview")
        page.close()
