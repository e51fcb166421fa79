"""The workspace in Chromium. All these tests share one browser, and one server on one root."""

import os
import shutil
from unittest import mock

import pytest
from playwright.sync_api import expect, sync_playwright
from support.project import PATIENCE, Project, need
from support.workspace import WIDE, Tab, serving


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
def tab(browser, server, root, tmp_path_factory):
    notes = str(tmp_path_factory.getbasetemp() / "cache")
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=notes, no_proxy="*"), browser.new_context(viewport=WIDE) as context:
        context.set_default_timeout(PATIENCE * 1000)
        yield (tab := Tab(context.new_page(), server, root))
        assert tab.errors == []


@pytest.fixture
def project(root, request):
    """A job and its output `out`, in a folder of the root. Its collection is called `project.name`."""
    project = Project(root / request.node.name[5:40])
    project.name = f"{project.folder.name}/out"
    yield project
    shutil.rmtree(project.folder)
