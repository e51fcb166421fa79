"""Somebody else's Scrapy project: what `scrapy startproject` makes, with the manual's settings added."""

import json
import re
import subprocess
import textwrap

import pytest

from .project import BIN, ROOT, Project


def manual_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


class GuestProject(Project):
    """Its spider is always named `shop`."""

    @classmethod
    def start(cls, folder):
        project = cls(folder)
        project.call("scrapy", "startproject", "store", ".")
        return project.settings(manual_blocks("add-on.md", "python")[0])

    def copy_to(self, folder):
        other = type(self)(folder)
        for path in [*self.folder.rglob("*.py"), self.folder / "scrapy.cfg"]:
            target = folder / path.relative_to(self.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(path.read_bytes())
        other.out = folder / "out" / "shop"
        return other.settings(DOWNLOAD_DELAY=0, LOG_LEVEL="INFO")

    def settings(self, text="", **values):
        with (self.folder / "store" / "settings.py").open("a") as file:
            file.write(text + "".join(f"{name} = {value!r}\n" for name, value in values.items()))
        return self

    def spider(self, server, code):
        """The code may use `scrapy`, and `URL` for the server's. Its components are named `store.spiders.shop.X`."""
        text = f"import scrapy\nURL = {server.url!r}\n{textwrap.dedent(code)}"
        (self.folder / "store" / "spiders" / "shop.py").write_text(text)
        return self

    @property
    def command(self):
        return BIN / "scrapy", "crawl", "shop"

    def scrapy(self, *arguments, **options):
        """Returns the log, in which Scrapy prints tracebacks of the project's own errors."""
        return self.call("scrapy", *arguments, stderr=subprocess.STDOUT, **options).stdout

    def crawl(self, *arguments, **options):
        return self.scrapy("crawl", "shop", *arguments, **options)

    def items(self):
        """The current data of each record."""
        return {key: json.loads(row["data"]) for key, row in self.by_key("shop").items()}


@pytest.fixture(scope="session")
def started_project(tmp_path_factory):
    return GuestProject.start(tmp_path_factory.mktemp("started"))


@pytest.fixture
def scrapy_project(started_project, tmp_path):
    return started_project.copy_to(tmp_path / "guest")
