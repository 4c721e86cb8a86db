import pytest

from tests.client import at_once, eventually, problem, unique
from tests.staff import rows_of, words


@pytest.fixture
def host(platform):
    return platform.new_viewer()


@pytest.fixture
def room(platform, host):
    return platform.new_room(streamer=host.id)


@pytest.fixture
def coin(platform):
    """A currency with no hold, and a gift that costs 5 of it."""
    currency = unique("coin")
    platform.put(f"currencies/{currency}", {"hold_days": 0}).raise_for_status()
    platform.put(
        f"gifts/{currency}", {"name": "g", "price": 5, "lane": "combo", "currency": currency}
    )
    return currency


def spender(platform, coin):
    viewer = platform.new_viewer()
    platform.top_up(viewer.id, 1000, currency=coin)
    return viewer


def pay(platform, host, key=None, **fields):
    return platform.post(f"streamers/{host.id}/payouts", fields, key=key or unique())


def test_earnings_are_exact_over_both_shards_and_net_of_refunds(platform, host, room, viewer):
    assert host.get(f"streamers/{host.id}/earnings").json() == {
        "diamond": {"gross": 0, "earned": "0"}
    }
    orders = [platform.new_viewer(coins=1).sends(room, "heart")[0] for _ in range(8)]
    platform.refund(orders[0])

    assert host.get(f"streamers/{host.id}/earnings").json() == {
        "diamond": {"gross": 7, "earned": "3.5"}
    }
    assert host.get(f"streamers/{host.id}/payable").json()["diamond"] == {
        "earned": "3.5", "held": "3.5", "paid": 0, "available": "0",
    }  # fmt: skip
    assert problem(pay(platform, host, amount=1)) == (402, "insufficient_balance")
    guest = platform.new_viewer(user=host.id, watch_only=True)
    assert {each.get(f"streamers/{host.id}/earnings").status_code for each in (viewer, guest)} == {
        403
    }


def test_a_share_is_fixed_on_each_gift_and_follows_streamer_then_currency(platform, host, coin):
    cohost, viewer = unique(), spender(platform, coin)
    room = platform.new_room(streamer=host.id, cohosts=[cohost])
    [first] = viewer.sends(room, coin)
    platform.put(f"streamers/{host.id}/shares", {"shares": {coin: 7001}}).raise_for_status()
    platform.put(f"currencies/{coin}", {"share_bps": 0}).raise_for_status()
    viewer.sends(room, coin)
    viewer.sends(room, coin, to=cohost)
    platform.refund(first)

    assert platform.get(f"streamers/{host.id}/earnings").json() == {
        coin: {"gross": 5, "earned": "3.5005"}
    }
    assert platform.get(f"streamers/{cohost}/earnings").json() == {
        coin: {"gross": 5, "earned": "0"}
    }


def test_a_payout_is_made_once_and_a_later_refund_carries_forward(platform, host, room, coin):
    viewer = spender(platform, coin)
    first, *_ = viewer.sends(room, coin, coin, coin)
    payouts = at_once(6, lambda _: pay(platform, host, key="march", currency=coin))

    assert {(each.json()["id"], each.json()["amount"]) for each in payouts} == {
        (payouts[0].json()["id"], 7)
    }
    assert sum("Idempotent-Replayed" in each.headers for each in payouts) == 5
    assert problem(pay(platform, host, key="march", currency=coin, amount=1)) == (
        422,
        "idempotency_mismatch",
    )
    platform.refund(first)
    assert host.get(f"streamers/{host.id}/payable").json()[coin]["available"] == "-2"
    assert problem(pay(platform, host, currency=coin)) == (402, "insufficient_balance")

    viewer.sends(room, coin, coin)
    assert pay(platform, host, currency=coin).json()["amount"] == 3
    assert [each["amount"] for each in host.everything(f"streamers/{host.id}/payouts?limit=1")] == [
        3,
        7,
    ]
    days = host.get(f"streamers/{host.id}/statement").json()["results"]
    assert [
        sum(float(day[name]) for day in days) for name in ("gifts", "refunds", "earned", "paid")
    ] == [25, 5, 10, 10]


def test_payouts_under_different_keys_never_pay_more_than_is_available(platform, host, room, coin):
    spender(platform, coin).sends(room, *[coin] * 4)
    statuses = at_once(8, lambda _: pay(platform, host, currency=coin, amount=4).status_code)

    assert sorted(statuses) == [201] * 2 + [402] * 6


def test_finance_set_a_share_and_record_a_payout_once(platform, finance, host, room, coin):
    finance.post(
        f"earnings/share/?streamer={host.id}", currency=coin, share_bps=8000, reason="contract"
    )
    eventually(lambda: host.get(f"streamers/{host.id}/shares").json() == {"shares": {coin: 8000}})
    platform.put(f"currencies/{coin}", {"share_bps": 1})  # answers once every process has both
    spender(platform, coin).sends(room, coin, coin)
    form = finance.get("earnings/pay/", streamer=host.id)
    fields = {"currency": coin, "reference": "=wire 17"}

    assert "more than is available" in words(finance.submit(form, amount=9, **fields))
    for _ in "ab":
        page = finance.submit(form, amount=6, **fields)
    assert (
        f"Available {coin} 2 Gifts less their refunds 10 Earned 8 "
        "Still held 0 Paid out 6 Share of new gifts 80%" in words(page)
    )
    export = rows_of(
        finance.get("exports/", what="earnings", first="2020-01-01", last="2020-01-01")
    )
    assert [list(row.values()) for row in export if row["streamer"] == host.id] == [
        [host.id, coin, "10", "8", "0", "6", "2"]
    ]


def test_a_chargeback_leaves_a_debt_that_the_next_top_up_settles(platform, host, room):
    viewer, payment = platform.new_viewer(), unique("pay/")
    platform.top_up(viewer.id, 120, payment_id=payment)
    order = viewer.send(room, "star").json()["id"]
    answers = at_once(
        4, lambda _: platform.post("chargebacks", {"payment_id": payment, "reason": "r"})
    )

    assert {(each.status_code, each.json()["balance"]) for each in answers} == {(201, -100)}
    assert problem(viewer.send(room)) == (402, "insufficient_balance")
    eventually(lambda: viewer.status_of(order) == "confirmed")
    assert platform.top_up(viewer.id, 120, payment_id=payment).headers["Idempotent-Replayed"]
    assert platform.get(f"topups/{payment}").json()["charged_back"]
    assert platform.top_up(viewer.id, 101).json()["balance"] == 1
    assert viewer.send(room).json()["balance"] == 0
    assert problem(platform.post("chargebacks", {"payment_id": "?", "reason": "r"})) == (
        404,
        "not_found",
    )


def test_support_charge_back_with_a_second_person(platform, support, colleague, finance):
    viewer, provider = platform.new_viewer(), unique("bank")
    topup = platform.top_up(viewer.id, 50, provider=provider).json()["id"]
    asked = support.submit(support.get(f"wallets/entries/{topup}/charge-back/"), reason="disputed")
    assert viewer.balance() == 50
    support.waits_for(colleague.post(str(asked.url).replace("/change/", "/approve/")), "Done")

    assert viewer.balance() == 0
    assert "Top-up Charged back" in words(support.get("wallets/", q=topup))
    finance.waits_for(
        finance.get("daily-report/"), f"Chargebacks through {provider} 1 \N{MINUS SIGN}50"
    )


def test_the_platform_and_support_set_limits_that_count_what_is_spent(
    platform, support, viewer, room
):
    viewer.send(room, "star")
    path = f"users/{viewer.id}/limits"
    platform.put(path, {"daily": {"diamond": 130}, "monthly": {"diamond": 500}}).raise_for_status()
    answers = at_once(8, lambda _: viewer.send(room, "rose"))

    assert sorted(each.status_code for each in answers) == [201] * 3 + [403] * 5
    eventually(lambda: viewer.get(path).json()["spent_today"] == {"diamond": 130})
    assert "Spent this month: 130 / 500" in words(support.get("wallets/wallet/", user=viewer.id))
    assert viewer.put(path, {}).status_code == 403

    support.post(
        f"wallets/limits/?user={viewer.id}", banned="on", day_diamond=900, reason="a minor"
    )
    assert viewer.get(path).json()["daily"] == {"diamond": 900}
    assert problem(viewer.send(room)) == (403, "spend_limit")
    assert platform.put(path, {}).json()["banned"] is False
    assert viewer.send(room).status_code == 201
