import shutil

import pytest
from playwright.sync_api import sync_playwright


# Per test: while Playwright runs, its event loop makes Django refuse blocking queries.
@pytest.fixture
def open_page(live):
    def open_page(path):
        page = browser.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("response", lambda r: r.status >= 500 and errors.append(r.url))
        page.goto(live.url + path)
        return page

    errors = []
    names = ("chromium", "chromium-browser", "google-chrome")
    installed = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed)
        yield open_page
        browser.close()
    assert errors == []
