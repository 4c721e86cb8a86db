"""Support's pages, on the running stack."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.client import Caller, at_once, eventually, problem, query, unique
from tests.staff import rows_of, words

TODAY = {"first": f"{datetime.now(UTC):%F}", "last": f"{datetime.now(UTC) + timedelta(1):%F}"}


@pytest.fixture
def rich(platform):
    return platform.new_viewer(coins=20_000)


def preview(staff, viewer, **which):
    return staff.get("wallets/refund/", user=viewer.id, **which)


def approve(staff, page):
    return staff.post(str(page.url).replace("/change/", "/approve/"))


def test_one_box_finds_users_orders_and_payments_on_either_shard(support, platform, room):
    for _ in range(6):
        viewer, payment = platform.new_viewer(), unique("pay/?#")
        topup = platform.top_up(viewer.id, 50, payment_id=payment).json()["id"]
        order = viewer.send(room).json()["id"]

        assert support.get("wallets/", q=f"\u200b {viewer.id}\n").url.params["user"] == viewer.id
        assert support.get("wallets/", q=order.upper()).url.path.endswith(f"/{order}/")
        assert support.get("wallets/", q=payment).url.path.endswith(f"/{topup}/")


def test_text_that_is_both_a_user_and_a_payment_offers_both(support, platform):
    both = unique()
    platform.top_up(both, 5)
    topup = platform.top_up(unique(), 7, payment_id=both).json()["id"]

    assert f"User {both} Top-up {topup}" in words(support.get("wallets/", q=both))


@pytest.mark.parametrize("text", ["nobody", "小明", "<script>", "f" * 30, "\0", "x" * 2000])
def test_a_search_that_finds_nothing_says_so(support, text):
    page = support.get("wallets/", q=text)

    assert "No user, order or payment" in words(page)
    assert "<script>" not in page.text


def test_a_statement_has_a_running_balance_over_its_pages(support, platform, viewer, room):
    viewer.sends(room, *["heart"] * 55)
    page = support.get("wallets/wallet/", user=viewer.id)
    older = support.get(
        "wallets/wallet/", user=viewer.id, up_to_seq=re.search(r"up_to_seq=(\d+)", page.text)[1]
    )
    balances = re.findall(r"[\d,]+(?= diamond)", words(page) + words(older))

    assert "Balance diamond 945" in words(page)
    assert balances == [f"{balance:,}" for balance in range(945, 1001)]
    assert [
        row["balance"] for row in rows_of(support.get("wallets/statement.csv", user=viewer.id))
    ] == [str(n) for n in range(945, 1001)]
    assert "Nothing yet" in words(
        support.get("wallets/wallet/", user=viewer.id, up_to_day="2020-01-01")
    )


def test_a_refund_needs_a_reason_and_takes_the_coins_from_the_streamer(support, platform, viewer):
    host = unique()
    kept, *chosen = viewer.sends(platform.new_room(streamer=host), "heart", "rose", "star")
    page = preview(support, viewer, order=chosen)
    assert f"Orders 2 The user gets +110 diamond Taken back from streamer:{host} 110" in words(page)
    assert "required" in words(support.submit(page, reason=" "))

    support.waits_for(support.submit(page, reason="<b>my child</b>"), "Done")

    assert viewer.balance() == 999
    assert list(map(viewer.status_of, [kept, *chosen])) == ["confirmed", "refunded", "refunded"]
    account = "SELECT balance FROM wallet_account WHERE name = %s"
    assert [
        row
        for url in platform.stack["shard_urls"]
        for row in query(url, account, f"streamer:{host}")
    ] == [(1,)]
    wallet = support.get("wallets/wallet/", user=viewer.id)
    assert "demo-support Asked for a refund <b>my child</b>" in words(wallet)
    assert "<b>my" not in wallet.text


def test_another_users_order_cannot_be_slipped_into_a_refund(support, viewer, rich, room):
    assert "nothing to refund" in words(preview(support, viewer, order=rich.sends(room, "rose")))


def test_a_double_click_asks_once(support, viewer, room):
    page = preview(support, viewer, order=viewer.sends(room, "star"))
    results = at_once(6, lambda _: support.submit(page, reason="r"))
    support.waits_for(results[0], "Done")

    assert {result.url for result in (*results, support.submit(page, reason="r"))} == {
        results[0].url
    }
    assert viewer.balance() == 1000


def test_two_staff_and_the_api_at_once_refund_once(support, colleague, platform, viewer, room):
    orders = viewer.sends(room, *["rose"] * 5)
    people = [(staff, preview(staff, viewer, **TODAY)) for staff in (support, colleague)]
    acts = [lambda p=p: p[0].submit(p[1], reason="r") for p in people]
    at_once(3, lambda n: [*acts, lambda: platform.refund(orders[0])][n]())
    eventually(lambda: "In progress" not in words(support.get("wallets/wallet/", user=viewer.id)))
    support.submit(preview(support, viewer, **TODAY), reason="whatever is left")

    eventually(lambda: {*map(viewer.status_of, orders)} == {"refunded"})
    assert viewer.balance() == 1000


def test_a_stale_form_is_previewed_again_and_never_grows(support, platform, viewer, room):
    first, _ = viewer.sends(room, "rose", "lollipop")
    stale = preview(support, viewer, **TODAY)
    platform.refund(first)
    viewer.sends(room, "star")
    again = support.submit(stale, reason="r")

    assert "changed since the preview" in words(again)
    assert viewer.balance() == 870
    viewer.sends(room, "star")
    support.waits_for(support.submit(again, reason="r"), "Refunded +30 diamond")


def test_a_large_refund_waits_for_a_second_person(support, colleague, finance, rich, room):
    rich.sends(room, "planet", "rocket", "rocket")
    asked = support.submit(preview(support, rich, **TODAY), reason="r")

    assert "Waiting for approval" in words(asked)
    assert [approve(staff, asked).status_code for staff in (support, finance)] == [403, 403]
    assert rich.balance() == 15_000
    at_once(4, lambda _: approve(colleague, asked))
    assert "Decided by demo-support-2" in support.waits_for(asked, "Done")
    assert rich.balance() == 20_000
    assert words(support.get("wallets/wallet/", user=rich.id)).count("Approved") == 1


def test_a_large_refund_cannot_be_split_into_small_ones(support, colleague, rich, room):
    first, second = rich.sends(room, "planet", "planet")
    support.waits_for(support.submit(preview(support, rich, order=first), reason="r"), "Done")
    asked = support.submit(preview(support, rich, order=second), reason="r")
    assert "Waiting for approval" in words(asked)

    colleague.post(str(asked.url).replace("/change/", "/reject/"), reason="not a child")
    assert "Rejected not a child" in words(approve(colleague, asked))
    assert rich.balance() == 17_000


def test_over_the_api_a_large_refund_takes_its_own_scope(live, platform, rich, room):
    key = live.run("api_key", "create", unique(), "--scopes", "refunds").stdout.strip()
    limited = Caller(platform.http, key)
    small, large = (rich.send(room, "heart", quantity).json()["id"] for quantity in (4999, 5000))

    assert limited.post(f"orders/{small}/refund", {"reason": "r"}).status_code == 201
    assert problem(limited.post(f"orders/{large}/refund", {"reason": "r"})) == (403, "forbidden")
    assert platform.refund(large).status_code == 201


def test_an_adjustment_waits_for_approval_and_may_leave_a_debt(
    support, colleague, platform, viewer, room
):
    form = support.get("wallets/adjust/", user=viewer.id)
    fields = {"direction": -1, "amount": 1200, "currency": "diamond", "reason": "a double grant"}
    asked = support.submit(form, **fields)
    assert support.submit(form, **fields).url == asked.url
    assert viewer.balance() == 1000

    support.waits_for(approve(colleague, asked), "Done")

    assert viewer.balance() == -200
    assert problem(viewer.send(room)) == (402, "insufficient_balance")
    latest = platform.get(f"users/{viewer.id}/statement").json()["results"][0]
    assert (latest["kind"], latest["amount"], latest["balance"]) == ("adjust_down", -1200, -200)
    assert latest["details"]["approver"] == "staff:demo-support-2"


def test_a_freeze_holds_as_soon_as_its_page_answers(support, viewer, room):
    viewer.send(room).raise_for_status()
    frozen = support.post(f"wallets/freeze/?user={viewer.id}", reason="stolen account")

    assert problem(viewer.send(room)) == (403, "wallet_frozen")
    assert "Froze the wallet stolen account" in words(frozen)
    support.post(f"wallets/unfreeze/?user={viewer.id}", reason="recovered")
    assert viewer.send(room).status_code == 201
