import json

import pytest

from tests.client import problem, unique

BAD_NUMBERS = [0, -1, 1.5, 1.0, "1", True, None, [1]]


@pytest.fixture(scope="module")
def room(platform):
    return platform.new_room()


@pytest.fixture(scope="module")
def viewer(platform):
    return platform.new_viewer(coins=1000)


@pytest.fixture(autouse=True)
def nothing_changes(viewer):
    yield
    assert viewer.balance() == 1000


def fault_of(response):
    return (*problem(response), response.json().get("field"))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("quantity", number) for number in BAD_NUMBERS),
        *(("gift", text) for text in ["", "a b", "heart\n", "é", "x" * 65, 7, None]),
        ("combo_id", {}),
        ("expected_price", -1),
        ("expected_price", 10**30),
        ("anonymous", "yes"),
        ("expected_prise", 1),
    ],
)
def test_a_bad_field_of_a_send_is_named(viewer, room, field, value):
    response = viewer.send(room, **{field: value})
    assert fault_of(response) == (400, "invalid_request", field)


@pytest.mark.parametrize("path", ["topups", "debits", "grants"])
@pytest.mark.parametrize("amount", BAD_NUMBERS)
def test_a_bad_amount_is_named(platform, viewer, path, amount):
    extra = {"payment_id": unique()} if path == "topups" else {"reason": "r"}
    response = platform.post(path, {"user": viewer.id, "amount": amount, **extra}, key=unique())
    assert fault_of(response) == (400, "invalid_request", "amount")


@pytest.mark.parametrize("huge", [10**12 + 1, 2**53 + 1, 2**63, 2**64, 10**40])
def test_a_huge_number_is_too_large(platform, viewer, room, huge):
    assert fault_of(viewer.send(room, quantity=huge)) == (400, "amount_too_large", "quantity")
    assert fault_of(platform.top_up(viewer.id, huge)) == (400, "amount_too_large", "amount")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"null",
        b'{"gift": "heart"}',
        b'{"gift": "\xff", "quantity": 1}',
        b'{"gift": "\\ud800", "quantity": 1}',
        b'{"gift": "heart", "quantity": NaN}',
        b'{"gift": "heart", "quantity": 1e999}',
        b'{"gift": "heart", "quantity": ' + b"9" * 9000 + b"}",
        b"[" * 60_000,
    ],
    ids=lambda body: repr(body[:40]),
)
def test_a_broken_body_is_invalid(viewer, room, body):
    response = viewer.post(f"rooms/{room}/gifts", content=body, key="k")
    assert problem(response) == (400, "invalid_request")


def test_an_oversized_body_is_refused_with_or_without_a_length(viewer, room):
    body = json.dumps({"gift": "heart", "quantity": 1}).encode() + b" " * 2_000_000
    for content in (body, iter([body])):
        response = viewer.post(f"rooms/{room}/gifts", content=content, key="k")
        assert problem(response) == (413, "too_large")


@pytest.mark.parametrize("key", [None, "", "a b", "k" * 256, "é".encode()])
def test_a_missing_or_bad_key_is_named(viewer, room, key):
    response = viewer.post(f"rooms/{room}/gifts", {"gift": "heart", "quantity": 1}, key=key)
    assert fault_of(response) == (400, "invalid_request", "Idempotency-Key")


@pytest.mark.parametrize("name", ["nobody", "%C3%A9", "%00", "a%0A", "x" * 300])
def test_what_does_not_exist_is_not_found(platform, viewer, room, name):
    responses = [
        viewer.send(name),
        viewer.send(room, "nothing"),
        viewer.get(f"orders/{name}"),
        viewer.get("wallet/"),
        platform.get(f"topups/{name}"),
        platform.refund(name),
        platform.refund("0" * 30),
    ]
    assert {problem(response) for response in responses} == {(404, "not_found")}


@pytest.mark.parametrize("name", ["%C3%A9", "a%20", "x" * 65])
def test_a_bad_id_in_a_path_or_query_is_named(platform, name):
    assert fault_of(platform.get(f"users/{name}/wallet"))[2] == "user"
    assert fault_of(platform.get(f"users/{name}/statement"))[2] == "user"
    assert fault_of(platform.get(f"orders?user={name}"))[2] == "user"
    assert fault_of(platform.get(f"orders?after={name}"))[2] == "after"
    assert fault_of(platform.get(f"orders?limit={name}"))[2] == "limit"
    assert fault_of(platform.put(f"rooms/{name}", {"streamer": "s"}))[2] == "room"


def test_a_wrong_method_says_which_are_allowed(viewer):
    response = viewer.call("DELETE", "wallet")

    assert (*problem(response), response.headers["Allow"]) == (405, "method_not_allowed", "GET")
