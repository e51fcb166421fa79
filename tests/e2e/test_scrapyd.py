"""Deploying to a real Scrapyd, and running there."""

import json
import subprocess
import threading
import time
import urllib.parse
import urllib.request
from contextlib import suppress

import pytest
from support.pages import page
from support.project import BIN, Project, site, wait_until
from support.scrapy_project import manual_blocks
from support.servers import free_port
from support.web import Answer

from dcrawl.job.sources.kinds import KINDS


class Scrapyd:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def ask(self, action, **form):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}/{action}", urllib.parse.urlencode(form).encode() or None, timeout=60) as reply:
            return json.load(reply)

    def is_up(self):
        time.sleep(0.1)
        with suppress(OSError):
            return self.ask("daemonstatus.json")
        return None

    def wait_for_jobs(self, count):
        wait_until(lambda: time.sleep(0.1) or self.ask("daemonstatus.json")["finished"] == count)


@pytest.fixture
def scrapyd(tmp_path):
    home, port = Project(tmp_path / "scrapyd"), free_port()
    (home.folder / "scrapyd.conf").write_text(f"[scrapyd]\nhttp_port = {port}\npoll_interval = 0.1\n")
    with home.running(BIN / "scrapyd", stdout=subprocess.DEVNULL):
        daemon = Scrapyd(port)
        wait_until(daemon.is_up)
        yield daemon


def test_a_job_is_deployed_as_the_manual_says_and_resumes_after_it_is_cancelled(serve, project, scrapyd, tmp_path):
    release = threading.Event()
    server = serve({"/": page("Home", "/slow"), "/slow": lambda visit: release.wait(60) and page("Slow")})
    hook = serve({"*": Answer()})
    project.write(site(server.url + "/"), webhook=hook.url)
    empty = Project(tmp_path / "deploy")
    empty.env["PATH"] = f"{BIN}:{empty.env['PATH']}"
    [config] = manual_blocks("scheduling.md", "cfg")
    (empty.folder / "scrapy.cfg").write_text(config.replace("http://localhost:6800", scrapyd.url))
    script = manual_blocks("scheduling.md", "sh")[-1].replace("/srv/prices", str(project.folder))
    assert f'"spiders": {len(KINDS)}' in empty.call("/bin/sh", "-ec", script).stdout

    wait_until(lambda: "/slow" in server.paths)
    [job] = scrapyd.ask("listjobs.json")["running"]
    scrapyd.ask("cancel.json", project="dcrawl", job=job["id"])
    scrapyd.wait_for_jobs(1)
    release.set()
    scrapyd.ask("schedule.json", project="dcrawl", spider="site", config=project.file)
    scrapyd.wait_for_jobs(2)
    assert [json.loads(visit.body)["outcome"] for visit in hook.visits] == ["partial", "complete"]
    assert server.paths == ["/", "/slow", "/slow"] and project.run_json["resumes"] == 1
    assert project.by_path("documents", "title") == {"/": "Home", "/slow": "Slow"}
    project.verify()


def test_a_project_with_the_add_on_is_deployed_and_collects(serve, scrapy_project, scrapyd):
    server = serve({"/": page("Home")})
    scrapy_project.settings(DCRAWL_OUTPUT=str(scrapy_project.out)).spider(
        server,
        """
        class Shop(scrapy.Spider):
            name = "shop"
            start_urls = [URL + "/"]
            def parse(self, response):
                yield {"id": response.css("title::text").get(), "shelf": self.shelf}
        """,
    )
    config = scrapy_project.folder / "scrapy.cfg"
    config.write_text(config.read_text().replace("#url = http://localhost:6800/", f"url = {scrapyd.url}"))
    scrapy_project.call("scrapyd-deploy")
    scrapyd.ask("schedule.json", project="store", spider="shop", shelf="top")
    scrapyd.wait_for_jobs(1)
    assert (
        scrapy_project.items() == {"Home": {"id": "Home", "shelf": "top"}}
        and scrapy_project.run_json["outcome"] == "complete"
    )
