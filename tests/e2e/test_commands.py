"""The commands, as a person and a script see them."""

import json
import os
import pty
import re

from support.pages import branching, page
from support.project import PATIENCE, ROOT, site
from support.web import Answer


def test_help_loads_nothing_heavy(project):
    loaded = project.call("python", "-X", "importtime", "-m", "dcrawl", "--help")
    assert "verify" in loaded.stdout and "argparse" in loaded.stderr
    assert not re.search(r"\b(scrapy|pandas|pyarrow|pydantic)\b", loaded.stderr)


def test_the_demo_shows_documents_records_duplicates_and_blockers(project):
    counts = json.loads(project.dcrawl("demo", "-o", project.out, "--json").stdout)["counts"]
    assert (counts["documents"], counts["records"], counts["duplicates"]) == (13, 35, 2)
    assert set(project.by_path("blockers", "type").values()) == {"robots", "login", "paywall", "captcha", "not_found"}
    documents = project.rows("documents")
    assert [row["archived_at"].year for row in documents if row["archived_at"]] == [2004, 2014]
    assert [row["title"] for row in documents if row["media_type"] == "application/pdf"] == ["Harbour bylaws"]
    assert [len(project.keys(name)) for name in ("boats", "tides", "surveys", "news")] == [12, 15, 4, 4]
    assert not any(row["flags"] for table in ("documents", "records/boats") for row in project.rows(table))
    project.verify()


def test_urls_are_crawled_with_the_defaults_and_cron_gets_a_few_plain_lines(serve, project):
    server = serve({"/": page("Home")})
    done = project.dcrawl("run", server.url.removeprefix("http://"))
    assert done.stdout == "" and len(done.stderr.splitlines()) == 5 and not {"\x1b", "\r"} & set(done.stderr)
    assert "1 document, 0 blocked, 0 pending" in done.stderr and "out/127.0.0.1/report.html" in done.stderr
    assert server.visits[1].at - server.visits[0].at >= 1


def test_a_terminal_shows_live_progress_and_what_to_do_next(serve, project):
    server = serve(branching(30))
    project.write(site(server.url + "/0", max_pages=5), politeness={"delay": 0.3})
    screen, terminal = pty.openpty()
    with project.running(stderr=terminal, env={**project.env, "TERM": "xterm", "COLUMNS": "100"}) as process:
        os.close(terminal)
        shown = b""
        while piece := read_screen(screen):
            shown += piece
        assert process.wait(PATIENCE) == 3
    os.close(screen)
    text = re.sub(r"\x1b\[[\d;?]*\w", "", shown.decode())
    assert len(set(re.findall(r"(\d+) done  \d+ pending  0 blocked  [\d.]+/s", text))) >= 3
    assert f"1 host waiting: {server.host}" in text
    assert "Partial after" in text and "max_pages (5) was reached" in text and "Run the job again" in text


def read_screen(descriptor):
    try:
        return os.read(descriptor, 65536)
    except OSError:  # Its other end has closed.
        return b""


def test_a_setting_that_names_no_component_is_refused_before_any_request(serve, project):
    server = serve({})
    project.write(site(server.url), settings={"ITEM_PIPELINES": {"nowhere.Pipeline": 300}})
    for command in ("check", "run"):
        assert re.search(r"job.yaml:\d+: .*nowhere.Pipeline", project.dcrawl(command, project.file, expect=2).stderr)
    assert server.visits == [] and not project.out.exists()


def test_scrapy_crawl_exits_as_dcrawl_run_does_and_takes_scrapys_options(serve, project):
    server = serve({**branching(6), "/down": Answer("Oops", 500)})
    project.write(site(server.url + "/0", max_pages=4), site(server.url + "/down"))

    def crawl(*arguments, expect):
        return project.call("scrapy", "crawl", "site", *arguments, cwd=ROOT, expect=expect).stderr

    config, feed = ("-a", f"config={project.file}"), project.folder / "items.jsonl"
    assert "-a config=JOB" in crawl(expect=2) and "-a source=NAME" in crawl(*config, expect=2)
    assert "Partial" in crawl(*config, "-a", "source=s0", "-o", feed, expect=3)
    assert sorted(json.loads(line)["title"] for line in feed.read_text().splitlines()) == [
        f"Page {n}" for n in range(4)
    ]
    crawl(*config, "-a", "source=s0", expect=0)
    crawl(*config, "-a", "source=s1", expect=1)
    assert len(project.by_path("documents")) == 6 and project.verify()["checked"]["runs"] == 3


def test_the_spider_also_runs_in_a_plain_crawler_process(serve, project):
    project.write(site(serve(branching(3)).url + "/0"))
    script = (
        "from scrapy.crawler import CrawlerProcess\n"
        "process = CrawlerProcess({'SPIDER_MODULES': ['dcrawl.spiders'], 'LOG_LEVEL': 'WARNING'})\n"
        "process.crawl('site', config='job.yaml')\n"
        "process.start()"
    )
    assert project.call("python", "-c", script).stderr == ""
    assert project.run_json["outcome"] == "complete" and len(project.rows("documents")) == 3
