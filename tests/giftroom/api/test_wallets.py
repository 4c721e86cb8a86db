from collections import Counter
from datetime import UTC, datetime

from tests.client import at_once, eventually, problem, unique


def test_an_unknown_user_has_nothing(platform):
    assert platform.get(f"users/{unique()}/wallet").json() == {"balances": {"diamond": 0}}


def test_a_payment_is_credited_once_and_can_be_looked_up(platform, viewer):
    payment = {"payment_id": unique("ch/1"), "provider": "stripe", "paid_amount": 499}
    responses = at_once(20, lambda _: platform.top_up(viewer.id, 500, **payment))

    assert {(r.status_code, r.text) for r in responses} == {(201, responses[0].text)}
    assert sum("Idempotent-Replayed" not in response.headers for response in responses) == 1
    assert responses[0].json()["balance"] == viewer.balance() == 1500
    assert platform.get(f"topups/{payment['payment_id']}").json() == responses[0].json()


def test_a_payment_goes_to_one_user_whatever_their_shards(platform):
    viewers, payment_id = [platform.new_viewer() for _ in range(20)], unique()
    responses = at_once(20, lambda n: platform.top_up(viewers[n].id, 5, payment_id=payment_id))

    assert Counter(response.status_code for response in responses) == {201: 1, 422: 19}
    assert sum(viewer.balance() for viewer in viewers) == 5


def test_debits_and_grants_move_coins_once_and_share_the_users_keys(platform, viewer, room):
    def move(path, amount, key):
        return platform.post(path, {"user": viewer.id, "amount": amount, "reason": "门票"}, key=key)

    assert move("debits", 300, "ticket").json() == move("debits", 300, "ticket").json()
    assert move("grants", 50, "bonus").json() == move("grants", 50, "bonus").json()
    assert viewer.balance() == 750
    assert problem(move("debits", 751, "more")) == (402, "insufficient_balance")
    assert problem(move("grants", 300, "ticket")) == (422, "idempotency_mismatch")
    assert problem(viewer.send(room, key="bonus")) == (422, "idempotency_mismatch")


def test_an_order_is_refunded_once(platform, viewer, room):
    order = viewer.send(room, "star", key="k").json()
    responses = at_once(10, lambda n: platform.refund(order["id"], f"reason {n}"))

    assert {(r.status_code, r.text) for r in responses} == {(201, responses[0].text)}
    assert sum("Idempotent-Replayed" not in response.headers for response in responses) == 1
    assert (viewer.balance(), viewer.status_of(order["id"])) == (1000, "refunded")
    assert viewer.send(room, "star", key="k").json() == order
    assert viewer.balance() == 1000


def test_only_an_order_can_be_refunded(platform, viewer, room):
    topup = platform.top_up(viewer.id, 5).json()
    refund = platform.refund(viewer.send(room).json()["id"]).json()

    assert problem(platform.refund(topup["id"])) == (404, "not_found")
    assert problem(platform.refund(refund["id"])) == (404, "not_found")


def test_a_statement_has_a_running_balance(platform, viewer, room):
    platform.refund(viewer.send(room, "star").json()["id"])
    last = viewer.send(room, "rose").json()
    eventually(lambda: viewer.status_of(last["id"]) == "confirmed")
    entries = list(platform.everything(f"users/{viewer.id}/statement?limit=3"))

    assert [(entry["kind"], entry["amount"], entry["balance"]) for entry in entries] == [
        ("gift", -10, 990),
        ("refund", 100, 1000),
        ("gift", -100, 900),
        ("topup", 1000, 1000),
    ]
    age = datetime.now(UTC) - datetime.fromisoformat(entries[0]["created_at"])
    assert 0 <= age.total_seconds() < 60


def test_a_server_lists_the_orders_of_all_shards(platform, room):
    viewers = [platform.new_viewer(coins=1) for _ in range(8)]
    sent = {viewer.send(room).json()["id"] for viewer in viewers}

    eventually(
        lambda: {order["id"] for order in platform.get("orders?limit=8").json()["results"]} == sent
    )
    listed = [order["id"] for order in platform.everything("orders?limit=200")]
    assert listed == sorted(set(listed), reverse=True)
