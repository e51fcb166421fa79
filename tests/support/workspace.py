"""The web workspace: without a browser for `client_of`, and in Chromium for the fixtures of tests/web/."""

import threading
from contextlib import contextmanager
from importlib.resources import files

from starlette.testclient import TestClient

from dcrawl.api.workspace.root import Root
from dcrawl.web.app import workspace
from dcrawl.web.formatting import url
from dcrawl.web.guard import Keys
from dcrawl.web.serving import WorkspaceServer

ORIGIN = "http://127.0.0.1:8730"
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 375, "height": 740}
_AXE = """async () => (await axe.run({exclude: [["iframe[data-frame]"]]}, {iframes: false, resultTypes: ["violations"]}))
    .violations.filter(each => each.impact != "minor").map(each => `${each.id}: ${each.nodes[0].html}`)"""


def client_of(root):
    """Has the cookie. Its `submit(path, **values)` posts a form as the workspace's own pages do."""
    keys = Keys()
    client = TestClient(workspace(Root(root), keys), base_url=ORIGIN)
    client.get("/static/base.css", params={"token": keys.token})
    client.keys = keys
    client.submit = lambda path, **values: client.post(
        path, data={"token": keys.token, **values}, headers={"Origin": ORIGIN}
    )
    return client


@contextmanager
def serving(root):
    server = WorkspaceServer(Root(root), 0)
    (thread := threading.Thread(target=server.serve, daemon=True)).start()
    try:
        yield server
    finally:
        server.stop()
        thread.join()


class Tab:
    """A browser's page on a workspace. `errors` has what its scripts raised, and what the policy of its pages blocked."""

    def __init__(self, page, server, root):
        self.page, self.server, self.root, self.errors = page, server, root, []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("dialog", lambda dialog: self.errors.append(f"dialog: {dialog.message}") or dialog.dismiss())
        page.on("console", lambda said: "Content Security Policy" in said.text and self.errors.append(said.text))

    def open(self, path, **query):
        self.page.goto(self.server.origin + url(path, **query, token=self.server.keys.token))
        return self.page

    def frame(self, selector="iframe[data-frame]"):
        """An archived page, once it can be pointed at."""
        frame = self.page.wait_for_selector(f"{selector}[data-ready]").content_frame()
        self.page.wait_for_load_state()  # The script that listens to it may come later.
        return frame

    def check_accessibility(self):
        """By axe-core, light and wide, and then dark and narrow, where the page must not scroll sideways."""
        page = self.page
        page.wait_for_load_state()
        page.evaluate(files("axe_playwright_python").joinpath("axe.min.js").read_text() + ";0")
        assert page.evaluate(_AXE) == []
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size(NARROW)
        assert page.evaluate(_AXE) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]
        page.emulate_media(color_scheme="light")
        page.set_viewport_size(WIDE)
