"""What each job may do, and the trail that it leaves."""

import re

import pytest

from tests.client import Caller, eventually, unique
from tests.staff import PASSWORD, rows_of, words

SUPPORT, OPERATIONS, FINANCE = "support", "operations", "finance"
PAGES = {
    "wallets/?q=x": {SUPPORT},
    "wallets/wallet/?user=x": {SUPPORT},
    "wallets/statement.csv?user=x": {SUPPORT},
    "wallets/refund/?user=x&first=2020-01-01&last=2020-01-02": {SUPPORT},
    "wallets/adjust/?user=x": {SUPPORT},
    "wallets/freeze/?user=x": {SUPPORT},
    "wallets/unfreeze/?user=x": {SUPPORT},
    "ops/correction/?q=小明": {SUPPORT, FINANCE},
    "overview/": {OPERATIONS},
    "overview/level/": {OPERATIONS},
    "dead-letters/": {OPERATIONS},
    "dead-letters/shard0/0/": {OPERATIONS},
    "gifts/room/?q=小明": {OPERATIONS},
    "gifts/room/lobby/history/": {OPERATIONS},
    "gifts/switch/?state=in_force": {OPERATIONS},
    "gifts/switch/set/?room=lobby&kind=pause": {OPERATIONS},
    "gifts/gift/rocket/change/": {OPERATIONS},
    "gifts/policy/": {OPERATIONS},
    "gifts/apikey/add/": {OPERATIONS},
    "ops/controllersettings/": {OPERATIONS},
    "wallets/limits/?user=x": {SUPPORT},
    "leaderboards/?room=小明": {OPERATIONS},
    "leaderboards/rebuild/": {OPERATIONS},
    "gifts/battle/start/": {OPERATIONS},
    "gifts/delivery/": {OPERATIONS},
    "gifts/webhook/add/": set(),
    "earnings/?streamer=x": {FINANCE},
    "earnings/pay/?streamer=x": {FINANCE},
    "earnings/share/?streamer=x": {FINANCE},
    "ops/balanceimport/upload/": {FINANCE},
    "gifts/currency/": {OPERATIONS, FINANCE},
    "gifts/currency/add/": {FINANCE},
    "daily-report/?day=nonsense": {FINANCE},
    "exports/": {FINANCE},
    "ops/reconciliation/": {FINANCE},
    "gifts/staffaction/?q=😀&did=小": {FINANCE},
    "auth/user/": set(),
    "auth/group/": set(),
}


@pytest.mark.parametrize("job", [SUPPORT, OPERATIONS, FINANCE])
def test_each_job_opens_its_own_pages_and_no_others(request, job):
    staff = request.getfixturevalue(job)

    assert {path: staff.get(path).status_code for path in PAGES} == {
        path: 200 if job in jobs else 403 for path, jobs in PAGES.items()
    }
    for link in re.findall(r'href="/admin/([^"]+/)"', staff.get("").text):
        assert staff.get(link).status_code == 200


def test_only_finance_starts_a_reconciliation(support, operations):
    assert {
        staff.post("ops/reconciliation/run/").status_code for staff in (support, operations)
    } == {403}


def test_not_even_a_superuser_edits_the_trail_or_a_refund(staff):
    for model in ("gifts/staffaction", "ops/correction", "gifts/switch"):
        assert staff.post(f"{model}/1/delete/", post="yes").status_code == 403
        assert staff.post(f"{model}/add/").status_code == 403
    assert staff.post("gifts/staffaction/1/change/", actor="another").status_code == 403


def test_an_id_that_no_row_could_have_is_not_found(operations):
    assert "doesn\u2019t exist" in words(operations.get("gifts/room/小明/change/"))


def test_an_edit_leaves_its_old_and_new_values(operations, finance):
    gift = unique()
    operations.add_gift(gift, price=10)
    fields = {"name": gift, "price": 12, "currency": "diamond", "lane": "fullscreen"}
    operations.post(f"gifts/gift/{gift}/change/", **fields, active="on")

    trail = words(finance.get("gifts/staffaction/", q=f"gift:{gift}"))
    assert f"demo-operations Changed gift:{gift} - price: 10 → 12" in trail
    assert f"demo-operations Added gift:{gift}" in trail


def test_a_new_colleague_needs_one_form_and_no_password_reaches_the_trail(staff):
    name = unique()
    group = re.search(r'value="(\d+)"[^>]*>\s*Support', staff.get("auth/user/add/").text)[1]
    added = staff.post(
        "auth/user/add/", username=name, password1=PASSWORD, password2=PASSWORD, groups=group
    )
    again = {"password1": f"{PASSWORD}2", "password2": f"{PASSWORD}2", "usable_password": "true"}
    disabled = {"usable_password": "false", "unset-password": "yes"}
    for fields in (again, disabled):
        staff.post(str(added.url).replace("/change/", "/password/"), **fields)

    export = staff.get("exports/", what="audit-trail", first="2020-01-01", last="2029-12-31")
    lines = [row for row in rows_of(export) if row["subject"] == f"staff:{name}"]
    assert [row["action"] for row in lines] == ["add", "change", "change"]
    assert "Support" in lines[0]["details"]
    assert not re.search(f"{PASSWORD}|pbkdf2", export.text)


def test_only_an_administrator_moves_the_threshold_for_a_second_person(operations, staff):
    assert [
        'name="large_refund_from"' in each.get("gifts/policy/").text for each in (operations, staff)
    ] == [False, True]


def test_operations_issue_and_revoke_keys_that_move_no_money(operations, platform):
    name = unique()
    for scope in ("grants", "rooms", "read"):
        assert "valid choice" in words(
            operations.post("gifts/apikey/add/", name=name, scopes=scope)
        )
    page = operations.post("gifts/apikey/add/", name=name, scopes="catalogue")
    server = Caller(platform.http, re.search(r'id="key">([^<]*)', page.text)[1])
    assert server.get("gifts").status_code == 200

    listing = operations.get("gifts/apikey/").text
    path = re.search(rf'href="/admin/([^"]*)">{name}', listing)[1]
    operations.post(path, scopes="catalogue", revoked="on")
    eventually(lambda: server.get("gifts").status_code == 401)
    assert operations.post(path, scopes="catalogue").status_code == 403
    assert "Revoked" in words(operations.get(path))
