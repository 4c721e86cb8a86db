"""Outside the demo."""

import re

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from django_otp.oath import totp
from django_otp.plugins.otp_totp.models import TOTPDevice

from giftroom.demo.staff import provide_demo_staff
from gifts.models import StaffAction
from ops.staff import sign_in
from tests.client import unique
from tests.staff import PASSWORD, code_for, words

STEP = "/admin/second-factor/"


@pytest.fixture
def name(shards, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return User.objects.create_superuser(unique(), password=PASSWORD).username


def with_password(name, password=PASSWORD, address="127.0.0.1"):
    client = Client(REMOTE_ADDR=address, SERVER_NAME="localhost")
    fields = {"username": name, "password": password, "next": "/admin/exports/"}
    client.page = client.post("/admin/login/", fields, follow=True)
    return client


def is_in(client):
    return client.get("/admin/exports/").status_code == 200


def enrolled(name):
    client = with_password(name)
    page = client.post(STEP, {"code": code_for(client.page.text)})
    client.recovery_codes = re.findall(r"<li><code>(\w+)", page.text)
    return client


def next_code(name):
    return f"{totp(TOTPDevice.objects.get(user__username=name).bin_key, drift=1):06}"


def test_a_password_alone_opens_nothing(name):
    client = with_password(name)

    assert "Scan this" in words(client.page)
    for path in ("", "overview/?live", "password_change/", "auth/user/", "wallets/?q=a"):
        assert client.get(f"/admin/{path}", follow=True).request["PATH_INFO"] == STEP


def test_the_first_code_enrols_and_later_ones_sign_in_once_each(name):
    assert is_in(enrolled(name))
    client, code = with_password(name), next_code(name)
    assert "secret" not in client.page.text

    response = client.post(f"{STEP}?next=//evil.example", {"code": f"{code[:3]} {code[3:]}"})
    assert (response.url, is_in(client)) == ("/admin/", True)
    assert "has been used" in words(with_password(name).post(STEP, {"code": code}))
    trail = StaffAction.objects.filter(actor=name).order_by("pk")
    assert [line.details.get("factor") for line in trail] == [
        "password",
        None,
        "password",
        "app",
        "password",
    ]


def test_a_recovery_code_works_once(name):
    code = enrolled(name).recovery_codes[3]
    clients = [with_password(name), with_password(name)]
    for client in clients:
        client.post(STEP, {"code": code.upper()})

    assert list(map(is_in, clients)) == [True, False]


def test_whoever_saw_an_earlier_enrolment_page_gains_nothing(name):
    onlooker = with_password(name)
    enrolled(name)
    onlooker.post(STEP, {"code": code_for(onlooker.page.text)})

    assert not is_in(onlooker)


def test_after_wrong_codes_even_the_right_one_must_wait(name, settings):
    settings.OTP_TOTP_THROTTLE_FACTOR = 60
    enrolled(name)
    with_password(name).post(STEP, {"code": "0"})
    client = with_password(name)

    assert "Too many wrong codes" in words(client.post(STEP, {"code": next_code(name)}))
    assert not is_in(client)


def test_five_wrong_passwords_lock_that_name_at_that_address_only(name):
    for spelling in (name, name.upper(), f" {name}", name, name):
        with_password(spelling, "wrong")
    other = User.objects.create_superuser(unique(), password=PASSWORD).username

    assert with_password(name).page.status_code == 429
    assert "Scan this" in words(with_password(name, address="127.0.0.2").page)
    assert "Scan this" in words(with_password(other).page)


def test_one_address_cannot_try_name_after_name(name):
    for number in range(30):
        with_password(f"guess-{number}", "wrong", address="127.0.0.3")

    assert with_password(name, address="127.0.0.3").page.status_code == 429


def test_a_reset_signs_out_and_starts_the_enrolment_again(name):
    client = enrolled(name)
    call_command("reset_second_factor", name)

    assert client.get("/admin/", follow=True).request["PATH_INFO"] == "/admin/login/"
    assert is_in(enrolled(name))


def test_a_password_that_was_typed_long_ago_must_be_typed_again(name, monkeypatch):
    client = with_password(name)
    monkeypatch.setattr(sign_in, "PASSWORD_LASTS_S", -1)

    assert client.get(STEP, follow=True).request["PATH_INFO"] == "/admin/login/"


def test_the_demos_accounts_work_only_in_the_demo(name, settings):
    for is_demo in (True, False):
        settings.DEMO = is_demo
        provide_demo_staff(PASSWORD)
        client = with_password("demo-finance")

        assert (is_in(client), "_auth_user_id" in client.session) == (is_demo, is_demo)
