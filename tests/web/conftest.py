"""The workspace in Chromium. All these tests share one browser, and one server on one root."""

import os
import shutil
from unittest import mock

import pytest
from playwright.sync_api import expect, sync_playwright
from support.project import PATIENCE, Project, need, wait_until
from support.workspace import WIDE, Tab, serving

from dcrawl.api.workspace import background


def own_notes(root):
    return mock.patch.dict(os.environ, XDG_CACHE_HOME=str(root.with_name("cache")), no_proxy="*")


@pytest.fixture(scope="module")
def browser():
    """Not for longer than a module: while Playwright is open, this thread can run no other event loop."""
    program = need(shutil.which("chromium"), "Chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture(scope="session")
def server(root):
    with serving(root) as server:
        yield server


@pytest.fixture
def tab(browser, server, root):
    with own_notes(root), browser.new_context(viewport=WIDE) as context:
        context.set_default_timeout(PATIENCE * 1000)
        yield (tab := Tab(context.new_page(), server, root))
        assert tab.errors == []


@pytest.fixture
def project(root, request):
    """A job and its output `out`, in a folder of the root. Its collection is called `project.name`."""
    project = Project(root / request.node.name[5:40])
    project.name = f"{project.folder.name}/out"
    with own_notes(root):
        yield project
        if background.stop(project.out):  # A test that failed has left it.
            wait_until(lambda: not background.poll(project.out).is_going)
    shutil.rmtree(project.folder)
