import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

EMBED = """<!doctype html><html lang="en"><meta charset="utf-8">
<body style="margin:0;background:#000;font-family:sans-serif">
<div id="stage" style="position:relative;height:100vh"></div>"""

JOIN = """async ([server, options]) => {
  const { joinRoom } = await import(`${server}/static/giftroom/giftroom.js`);
  const token = options.token ?? window.newToken;
  window.room = joinRoom({ ...options, token, stage: document.getElementById("stage") });
  window.refusals = [];
  room.addEventListener("refused", ({ detail }) => refusals.push(detail));
}"""


@contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    installed = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        # Without a GPU, WebGL must be allowed to run in software.
        options = {"executable_path": installed, "args": ["--enable-unsafe-swiftshader"]}
        with closing(playwright.chromium.launch(**options)) as browser:
            yield browser


def open_platforms_page(page, server):
    """An empty page on another origin than the server's, as a platform's would be."""
    page.goto(server.replace("127.0.0.1", "localhost") + "/healthz")
    page.set_content(EMBED)


def join(page, server, **options):
    page.evaluate(JOIN, [server, options])
    page.wait_for_function("room.status === 'live'")


class Memory:
    """What the page holds after a full collection."""

    def __init__(self, page):
        self.devtools = page.context.new_cdp_session(page)

    def read(self):
        for _ in range(2):
            self.devtools.send("HeapProfiler.collectGarbage")
        counters = self.devtools.send("Memory.getDOMCounters")
        heap = self.devtools.send("Runtime.getHeapUsage")["usedSize"]
        return {"heap": heap, "nodes": counters["nodes"], "listeners": counters["jsEventListeners"]}
