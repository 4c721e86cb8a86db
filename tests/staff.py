"""The admin, as a signed-in member of staff posts to it."""

import httpx

from tests.client import unique

PASSWORD = "correct horse"


def new_superuser(stack):
    name = unique("staff")
    made = stack.run(
        "shell", "-c", f"User.objects.create_superuser({name!r}, password={PASSWORD!r})"
    )
    assert made.returncode == 0, made.stderr
    return name


class Staff:
    def __init__(self, stack):
        self.name = new_superuser(stack)
        self.http = httpx.Client(base_url=f"{stack.url}/admin/", trust_env=False, timeout=30)
        self.http.get("login/")
        assert self.post("login/", username=self.name, password=PASSWORD).is_redirect

    def post(self, path, files=None, **fields):
        fields["csrfmiddlewaretoken"] = self.http.cookies["csrftoken"]
        return self.http.post(path, data=fields, files=files)

    def add_gift(self, gift, price=1000, duration_ms=2000, **files):
        fields = {"name": gift, "price": price, "currency": "diamond", "lane": "fullscreen"}
        fields |= {"id": gift, "active": "on", "duration_ms": duration_ms}
        return self.post("gifts/gift/add/", files, **fields)
