"""The admin, as a signed-in member of staff uses it over HTTP."""

import csv
import html
import io
import re
from urllib.parse import urlencode

import httpx

from tests.client import eventually

PASSWORD = "correct horse"


def hidden_fields(page):
    found = re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page.text)
    return {name: html.unescape(value) for name, value in found if name != "next"}


def words(page):
    """What the page's content says, without its markup."""
    content = page.text.partition('id="content-start"')[2] or page.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", content)).split())


def rows_of(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))


def code_for(page_text):
    from base64 import b32decode

    from django_otp.oath import totp

    secret = re.search(r'id="secret">([^<]*)', page_text)[1]
    return f"{totp(b32decode(secret.replace(' ', ''))):06}"


def new_account(stack, name):
    made = stack.run("shell", "-c", f"User.objects.create_superuser({name!r}, '', {PASSWORD!r})")
    assert made.returncode == 0, made.stderr


class Staff:
    """One of the demo's accounts, or else a new superuser who sets up a second factor."""

    def __init__(self, stack, name="demo-admin", url=None, **options):
        self.name = name
        options |= {"trust_env": False, "timeout": 30, "follow_redirects": True}
        self.http = httpx.Client(base_url=f"{url or stack.url}/admin/", **options)
        if not stack.demo:
            new_account(stack, name)
        password = stack.identity.demo_password if stack.demo else PASSWORD
        self.get("login/")
        page = self.post("login/?next=/admin/", username=name, password=password)
        if not stack.demo:
            self.post(str(page.url), code=code_for(page.text))
        assert self.get("").url.path == "/admin/"

    def get(self, path, **query):
        return self.http.get(path, params=query or None)

    def post(self, path, files=None, **fields):
        fields["csrfmiddlewaretoken"] = self.http.cookies["csrftoken"]
        return self.http.post(path, data=fields, files=files)

    def submit(self, page, **fields):
        return self.post(str(page.url), **{**hidden_fields(page), **fields})

    def waits_for(self, page, text):
        return eventually(lambda: text in (now := words(self.get(str(page.url)))) and now, 30)

    def add_gift(self, gift, price=1000, duration_ms=2000, **files):
        fields = {"name": gift, "price": price, "currency": "diamond", "lane": "fullscreen"}
        fields |= {"id": gift, "active": "on", "duration_ms": duration_ms}
        return self.post("gifts/gift/add/", files, **fields)

    def set_switch(self, room, kind, **fields):
        path = f"gifts/switch/set/?{urlencode({'room': room, 'kind': kind})}"
        page = self.post(path, reason="a test", **fields)
        assert page.history, words(page)
        return page

    def set_level(self, level, **fields):
        page = self.post("overview/level/", level=level, reason="a test", **fields)
        assert page.history, words(page)
        return page

    def lift(self, page):
        """The first switch that the page offers to lift."""
        return self.post(re.search(r'href="/admin/([^"]*/lift/)"', page.text)[1], reason="over")
