import pytest

from tests import effects
from tests.browser.chromium import chromium, join, open_platforms_page
from tests.client import eventually, unique


# Per test: while Playwright runs, its event loop makes Django refuse blocking queries.
@pytest.fixture
def new_page():
    def new_page(**options):
        page = browser.new_page(**{"viewport": {"width": 400, "height": 700}, **options})
        page.on("pageerror", lambda error: errors.append(error))
        page.on("response", lambda r: r.status >= 500 and errors.append(r.url))
        return page

    errors = []
    with chromium() as browser:
        yield new_page
    assert errors == []


@pytest.fixture
def open_page(live, new_page):
    def open_page(path):
        page = new_page(viewport={"width": 1280, "height": 720})
        page.goto(live.url + path)
        return page

    return open_page


@pytest.fixture
def embed(live, new_page, room):
    def embed(viewer, page=None, **options):
        page = page or new_page()
        open_platforms_page(page, live.url)
        join(page, live.url, room=room, **{"token": viewer.credential, **options})
        return page

    return embed


@pytest.fixture(scope="session")
def gifts_with_effects(platform, staff):
    gifts = {name: unique(name) for name in effects.FILES}
    for name, (filename, make) in effects.FILES.items():
        assert staff.add_gift(gifts[name], new_effect=(filename, make())).history
    for _ in range(10):  # so that it is true of both processes
        eventually(
            lambda: gifts[name] in platform.get("gifts", headers={"Connection": "close"}).text
        )
    return gifts
