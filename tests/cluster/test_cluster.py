"""Whole runs on a real Ray and a real PostgreSQL."""

import json
import os
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from subprocess import PIPE

import psutil
import pytest
import yaml
from support.archives import record
from support.demo_site import serve_demo_site
from support.listings import FIELDS, card, current, listings, prices, redesign, shop
from support.pages import page
from support.project import BIN, PATIENCE, ROOT, api, is_alive, site, wait_until
from support.seaweedfs import download
from support.servers import PASSWORD
from support.web import Answer, after, as_json, gaps, moved, text_file
from unit.job.test_detail_pages import Shop

from dcrawl.store.state.frontier import EntryState

DELAY, COOKIE = 0.25, "session=only-for-the-holder-of-site-"


class Ring:
    """Sites that link to each other, and that go on until they are told to end."""

    def __init__(self, serve, count=4):
        self.ends_at = None
        self.sites = [serve({"*": lambda visit, number=number: self._page(number, visit)}) for number in range(count)]

    def _page(self, number, visit):
        place, following = int(visit.path[1:]), self.sites[(number + 1) % len(self.sites)]
        links = [] if self.ends_at and place >= self.ends_at else [f"/{place + 1}", f"{following.url}/{place + 1}"]
        return page(
            f"Page {place} of site {number}", *links, headers={} if place else {"Set-Cookie": f"{COOKIE}{number}"}
        )

    @property
    def source(self):
        return site(*(f"{each.url}/0" for each in self.sites), max_depth=None)

    def wait_for_more(self, pages=3):
        wanted = [len(each.pages) + pages for each in self.sites]
        wait_until(lambda: all(len(each.pages) >= n for each, n in zip(self.sites, wanted, strict=True)))

    def requests(self):
        return Counter(each.url + visit.path for each in self.sites for visit in each.pages)

    def end(self):
        self.ends_at = 3 + max(int(path[1:]) for each in self.sites for path in each.paths)

    def check(self, project):
        expected = sorted(f"{each.url}/{place}" for each in self.sites for place in range(self.ends_at + 1))
        for table, column in (("documents", "url"), ("urls", "url"), ("ledger", "source_url")):
            assert sorted(row[column] for row in project.rows(table)) == expected
        assert project.run_json["counts"]["documents"] == len(expected)
        assert min(gap for each in self.sites for gap in gaps(each.visits)) >= DELAY - 0.002
        assert not project.verify()["not_checked"]


def busy_workers(project, folder, without=None):
    """As `dcrawl status` shows them, once two hold a host. Its reading may be seconds old, and list one that has died."""
    found = []

    def are_busy():
        time.sleep(0.3)
        done = project.dcrawl("status", folder, "--json", expect=None)
        found[:] = [each for each in yaml.safe_load(done.stdout or "workers: []")["workers"] if each["hosts_leased"]]
        return len(found) == 2 and without not in [each["pid"] for each in found]

    wait_until(are_busy)
    return found


def naming_senders(project):
    """The settings with which each request says which process sent it."""
    (project.folder / "signing.py").write_text(
        "import os\nclass Sign:\n    def process_request(self, request): request.headers['X-Sender'] = os.getpid()"
    )
    return {"DOWNLOADER_MIDDLEWARES": {"signing.Sign": 500}}


def _is_ray_worker(process):
    with suppress(psutil.Error):
        return process.name().startswith("ray::_work")


def test_a_run_outlives_a_killed_worker_and_a_crash_of_postgresql(serve, project, cluster, bucket, postgres):
    ring = Ring(serve)
    project.write(ring.source, politeness={"delay": DELAY}, cluster=cluster, output=bucket)
    with project.running(BIN / "dcrawl", "run", project.file, "--json", stdout=PIPE) as driver:
        ring.wait_for_more()
        victim, other = busy_workers(project, bucket)
        assert victim.keys() == {"host", "pid", "hosts", "hosts_leased", "rate"}
        assert set(victim["hosts"]).isdisjoint(other["hosts"])
        os.kill(victim["pid"], signal.SIGKILL)
        ring.wait_for_more()
        assert other["pid"] in [each["pid"] for each in busy_workers(project, bucket, without=victim["pid"])]
        jars = postgres.query(f"SELECT jar FROM {postgres.schemas[0]}.cookies")
        assert len(jars) == len(ring.sites) and not any(b"only-for" in jar for (jar,) in jars)
        postgres.crash()
        postgres.start()
        ring.wait_for_more()
        ring.end()
        assert json.loads(driver.communicate(timeout=PATIENCE)[0])["outcome"] == "complete"
    download(bucket, project)
    ring.check(project)
    assert len(list(project.out.glob("warc/*"))) >= 3 and not list(project.out.glob("state/batches/*"))
    for number, each in enumerate(ring.sites):
        assert {visit.headers.get("cookie") for visit in each.pages if visit.path != "/0"} == {f"{COOKIE}{number}"}
    assert len(postgres.schemas) == 1
    assert not any(PASSWORD.encode() in path.read_bytes() for path in project.fingerprint())


def test_a_worker_that_wakes_after_its_lease_neither_fetches_out_of_turn_nor_commits(serve, project, cluster):
    ring = Ring(serve)
    project.write(ring.source, politeness={"delay": DELAY}, cluster=cluster, settings=naming_senders(project))
    held, stopped = ring.sites[0], []
    usual = held.routes["*"]

    def stop_sender(visit):
        """With a request open, whose reply is waiting for it when it wakes."""
        held.routes["*"] = usual
        os.kill(int(visit.headers["x-sender"]), signal.SIGSTOP)
        stopped.append(visit)
        return page("Only the sleeper was given this")

    with project.running() as driver:
        ring.wait_for_more()
        busy_workers(project, project.out)
        held.routes["*"] = stop_sender
        wait_until(lambda: stopped)
        sleeper = stopped[0].headers["x-sender"]
        try:
            ring.wait_for_more()
        finally:
            os.kill(int(sleeper), signal.SIGCONT)
        wait_until(lambda: sleeper in [each.pages[-1].headers["x-sender"] for each in ring.sites])
        ring.end()
        assert driver.wait(PATIENCE) == 0
    ring.check(project)
    assert held.paths.count(stopped[0].path) == 2
    assert not any(b"Only the sleeper" in record["block"] for record in project.warc())


def test_a_killed_driver_is_resumed_by_the_same_command(serve, project, cluster, bucket, postgres):
    ring = Ring(serve)
    keys = {"politeness": {"delay": DELAY}, "output": bucket}
    project.write(ring.source, cluster=cluster, **keys)
    with project.running() as driver:
        ring.wait_for_more(15)
        family = [each["pid"] for each in busy_workers(project, bucket)]
        driver.kill()
        wait_until(lambda: not any(map(is_alive, family)))
    before = ring.requests()
    [schema] = postgres.schemas
    committed = {key for (key,) in postgres.query(f"SELECT key FROM {schema}.frontier WHERE state = {EntryState.DONE}")}
    ring.end()
    assert "Resuming" in project.write(ring.source, cluster=cluster, **keys).run().stderr
    download(bucket, project)
    ring.check(project)
    repeated = (ring.requests() - before).keys() & before.keys()
    assert all("cookie" in visit.headers for each in ring.sites for visit in each.pages if visit.path != "/0")
    assert repeated.isdisjoint(committed) and len(repeated) < len(committed)


def test_a_run_moves_between_one_machine_and_a_cluster_and_keeps_its_limit(serve, project, cluster):
    ring = Ring(serve)
    source = ring.source | {"max_pages": 90}
    for keys in ({}, {"cluster": cluster | {"ray": None}}):  # The only test in which dcrawl starts a Ray.
        project.write(source, politeness={"delay": DELAY}, **keys)
        with project.running() as process:
            ring.wait_for_more(2)
            if keys:
                [worker, *_] = filter(_is_ray_worker, psutil.Process(process.pid).children(recursive=True))
                assert worker.nice() == psutil.Process(process.pid).nice()
            os.killpg(process.pid, signal.SIGTERM)
            assert process.wait(PATIENCE) == 3
    project.write(source, cluster=cluster).run(expect=3)
    assert len({row["url"] for row in project.rows("documents")}) == len(project.rows("documents")) == 90
    assert project.run_json["resumes"] == 2 and "max_pages (90)" in project.run_json["reason"]
    project.verify()


def test_twins_that_two_workers_get_at_once_have_one_original(serve, project, cluster):
    together, pages = threading.Barrier(2), 25

    def twin(visit):
        number = int(visit.path[1:])
        words = " ".join(f"word{number}x{n}" for n in range(300))
        together.wait(60)
        ending = visit.headers["host"] if number % 2 else ""
        return Answer(f"<title>Twin</title><p>{words} {ending}</p><a href='/{min(number + 1, pages - 1)}'></a>")

    sites = [serve({"*": twin}) for _ in range(2)]
    project.write(site(*(f"{each.url}/0" for each in sites)), cluster=cluster, politeness={"timeout": 60}).run()
    kinds = Counter(row["duplicate_kind"] for row in project.rows("documents"))
    assert kinds == {None: pages, "exact": 13, "near": 12}


def test_a_host_that_another_worker_holds_is_borrowed_for_a_request_outside_its_queue(serve, project, cluster):
    busy = serve(
        {
            "*": lambda visit: page(visit.path, *(f"/{n}" for n in range(25))),
            "/rules": text_file("User-agent: *\nDisallow: /no"),
        }
    )
    others = [
        serve({"/robots.txt": after(2, moved(f"{busy.url}/rules")), "/": page(f"Home {n}", "/no")}) for n in range(3)
    ]
    project.write(
        site(f"{busy.url}/0", *(each.url + "/" for each in others)), politeness={"delay": DELAY}, cluster=cluster
    ).run()
    assert [row["type"] for row in project.rows("blockers")] == ["robots"] * 3
    assert busy.paths.count("/rules") == 3 and min(gaps(busy.visits)) >= DELAY - 0.002


def test_every_kind_of_source_gives_the_rows_that_it_gives_on_one_machine(project, cluster):
    job = yaml.safe_load((ROOT / "configs" / "demo.yaml").read_text()) | {"output": "out"}
    with serve_demo_site() as server:
        project.env["DCRAWL_DEMO_URL"] = server.origin
        alone = project.copy("alone")
        for each, keys in ((alone, {}), (project, {"cluster": cluster})):
            each.file.write_text(yaml.safe_dump(job | keys))
            each.run()
            each.run()
    for table in ("documents", "urls", "blockers", *(f"records/{path.name}" for path in alone.out.glob("records/*"))):
        names = (
            "source",
            "pass",
            "url",
            "key",
            "version",
            "content_hash",
            "outcome",
            "reason",
            "type",
            "input",
        )
        ours, theirs = (Counter(tuple(map(row.get, names)) for row in each.rows(table)) for each in (project, alone))
        assert ours == theirs and ours
    assert project.run_json["counts"] | {"requests": 0} == alone.run_json["counts"] | {"requests": 0}
    project.verify()


def test_archive_files_are_shared_out_and_judged_together(project, cluster):
    """Each page's latest capture is in another file than its first, and one capture is in every file."""
    for number in range(6):
        records = [record(f"http://example.org/{number}/{n}", "2020-01-01", f"Old {number} {n}") for n in range(40)]
        records += [
            record(f"http://example.org/{5 - number}/{n}", "2021-01-01", f"New {number} {n}") for n in range(40)
        ]
        records.append(record("http://example.org/", "2020-01-01", "Everywhere"))
        (project.folder / f"{number}.warc.gz").write_bytes(b"".join(records))
    files = {"kind": "archive", "provider": "files", "paths": ["*.warc.gz"]}
    project.write(files, files | {"captures": "latest"}, cluster=cluster).run()
    rows = project.rows("documents")
    found = Counter((row["source"], row["title"].split()[0]) for row in rows)
    assert found == {
        ("s0", "Old"): 240,
        ("s0", "New"): 240,
        ("s1", "New"): 240,
        ("s0", "Everywhere"): 1,
        ("s1", "Everywhere"): 1,
    }
    assert len({row["warc_file"] for row in rows}) > 2
    project.verify()


def test_captures_that_wait_for_the_scans_do_not_spend_a_limit_that_the_scans_need(project, cluster):
    records = (
        record(f"http://example.org/{n % 1100}", f"{2020 + n // 1100}-01-01", b"HTTP/1.1 200 OK\r\n\r\n%d" % n)
        for n in range(2200)
    )
    (project.folder / "a.warc.gz").write_bytes(b"".join(records))
    source = {"kind": "archive", "provider": "files", "paths": ["a.warc.gz"], "captures": "latest", "max_pages": 5}
    project.write(source, cluster=cluster).run(expect=3)
    assert [row["archived_at"].year for row in project.rows("documents")] == [2021] * 5


def test_inputs_are_shared_out_under_one_limit_on_records(serve, project, cluster):
    def listing(visit):
        start = 10 * int(visit.query.get("page", 1))
        return as_json({"items": [{"id": f"{visit.headers['host']} {n}"} for n in range(start, min(start + 10, 110))]})

    servers = [serve({"*": listing}) for _ in range(4)]
    each = {"values": [f"{server.url}/list" for server in servers]}
    source = api("{{value}}", each=each, paginate={"type": "page", "param": "page"}, max_records=255)
    project.write(source, cluster=cluster, politeness={"delay": DELAY}).run(expect=3)
    assert len(project.keys()) == 255
    project.run()
    assert len(project.keys()) == len(set(project.keys())) == 400
    project.verify()


def test_one_apis_inputs_are_shared_under_its_delay_and_a_record_that_all_list_has_one_row(serve, project, cluster):
    senders, delay = set(), 0.05

    def listing(visit):
        senders.add(visit.headers["x-sender"])
        number, given = int(visit.query.get("after", 0)), visit.query["q"]
        items = [{"id": f"{given} {number}"}, {"id": f"shared {number}"}]
        answer = as_json({"items": items, "next": number + 1 if len(senders) < 2 or number < 3 else None})
        answer.headers |= {"Retry-After": "2"} if len(server.pages) == 5 else {}
        return replace(answer, status=429) if answer.headers else answer

    server, paginate = serve({"/": listing}), {"type": "cursor", "param": "after", "path": "next"}
    source = api(server.url + "/?q={{value}}", each={"values": list("abcdefgh")}, paginate=paginate)
    project.write(source, cluster=cluster, politeness={"delay": delay}, settings=naming_senders(project)).run()
    asked = {(visit.query["q"], visit.query.get("after", "0")) for visit in server.pages}
    assert project.keys() == sorted({f"{name} {number}" for given, number in asked for name in (given, "shared")})
    assert len(server.pages) == len(asked) + 1 and len(senders) == 2 and server.most_open == 1
    assert min(gaps(server.visits)) >= delay - 0.002 and gaps(server.pages)[4] >= 2
    project.verify()


def test_a_quota_that_one_worker_finds_spent_ends_the_listings_of_all(serve, project, cluster):
    """The listings have no end, and only one request is refused."""
    senders = set()

    def listing(visit):
        is_second = len(senders) == 1 and visit.headers["x-sender"] not in senders
        senders.add(visit.headers["x-sender"])
        return Answer("No quota left", 403) if is_second else as_json({"items": [{"id": visit.target}]})

    server, faults = serve({"/": listing}), [{"text": "quota", "means": "spent"}]
    keys = {"each": {"values": list("abcdefgh")}, "paginate": {"type": "page"}, "max_pages": None, "faults": faults}
    source = api(server.url + "/?q={{value}}", **keys)
    project.write(source, cluster=cluster, politeness={"delay": 0.05}, settings=naming_senders(project)).run(expect=3)
    assert project.run_json["counts"]["pending"] == 8 and len(project.keys()) == len(server.pages) - 1


def test_a_source_takes_its_inputs_from_rows_of_the_same_run_in_a_signed_folder(serve, project, cluster):
    listed = [{"id": "a"}, {"id": "b"}]
    server = serve({"/": lambda _: as_json({"items": listed}), "*": lambda visit: page(visit.path)})
    project.env["DCRAWL_LEDGER_KEY"] = "a key of the tests"
    project.write(api(server.url), site(server.url + "/{{value}}", each={"source": "s0"}), cluster=cluster).run()
    listed.append({"id": "c"})
    project.run()
    assert sorted((row["input"], row["pass"]) for row in project.rows("documents")) == [("a", 1), ("b", 1), ("c", 2)]
    assert not project.verify()["not_checked"]


def test_detail_pages_are_refreshed_and_carry_their_rows_cells(serve, project, cluster):
    details = Shop(serve, project).write({"deletions": True}, {"deletions": True}, refresh="all", carry=["price"])
    project.file.write_text(project.file.read_text() + yaml.safe_dump({"cluster": cluster | {"workers": 1}}))
    details.head = '<base href="/fleet/boats/">'
    assert details.asked() == ["/fleet/p/a", "/fleet/p/b", "/fleet/p/c"]
    details.listed = {"a": ("../p/a", 1.5), "b": ("../p/b", 9)}
    assert details.asked() == ["/fleet/p/a", "/fleet/p/b"]
    assert details.column("price") == {"a": 1.5, "b": 9} and details.column("version") == {"a": 1, "b": 2}
    project.verify()


def test_workers_render(serve, project, cluster, chromium):
    script = "<div id=app></div><script>app.textContent = 'Drawn by a script. '.repeat(30)</script>"
    server = serve({"/": Answer(f"<title>App</title>{script}")})
    project.write(site(server.url + "/", render="always"), cluster=cluster | {"workers": 1}).run()
    assert project.by_path("documents", "text")["/"].startswith("Drawn by a script.")
    project.verify()


def test_a_database_that_cannot_be_used_is_named_before_a_run_begins(project, cluster):
    project.env["DCRAWL_DB"] = project.env["DCRAWL_DB"].replace(PASSWORD, "not-the-password")
    told = project.write(site("http://127.0.0.1:9/"), cluster=cluster).run(expect=1).stderr
    assert "password authentication failed" in told and "not-the-password" not in told
    assert not project.out.exists()


@pytest.mark.parametrize("password", ["hunter%zz2", "hunter 2", "hunter@hunter", "hunter/hunter"])
def test_an_address_that_cannot_be_read_is_not_quoted(project, password):
    project.env["DCRAWL_DB"] = f"postgresql://me:{password}@127.0.0.1:9/dcrawl"
    told = project.write(site("http://127.0.0.1:9/"), cluster={"database": "${DCRAWL_DB}"}).run(expect=2).stderr
    assert "write @ as %40" in told and "hunter" not in told


def test_a_setting_that_each_worker_would_take_for_itself_is_refused(project):
    project.write(site("http://127.0.0.1:9/"), cluster={"database": "dbname=x"}, settings={"CLOSESPIDER_PAGECOUNT": 5})
    assert "use the job's limits" in project.dcrawl("check", project.file, expect=2).stderr


def test_a_password_in_the_job_file_is_refused(project):
    project.write(site("http://127.0.0.1:9/"), cluster={"database": "postgresql://me:word@127.0.0.1/db"})
    assert "write ${DCRAWL_DB}" in project.dcrawl("check", project.file, expect=2).stderr


@pytest.mark.parametrize("keys", [{"cluster": {"database": "dbname=x"}}, {"output": "s3://bucket/news"}])
def test_without_the_extra_the_error_says_what_to_install(project, keys):
    (project.folder / "sitecustomize.py").write_text("import sys\nsys.modules.update(ray=None, upath=None)")
    assert "dcrawl[cluster]" in project.write(site("http://127.0.0.1:9/"), **keys).run(expect=2).stderr


def test_scrapy_crawl_sends_a_clusters_job_to_dcrawl_run(project, cluster):
    project.write(site("http://127.0.0.1:9/"), cluster=cluster)
    done = project.call("scrapy", "crawl", "site", "-a", f"config={project.file}", cwd=ROOT, expect=2)
    assert "dcrawl run" in done.stderr


def test_rows_that_any_worker_quarantined_are_judged_together(serve, project, cluster):
    servers = [serve(listings(range(start, start + 15))) for start in (0, 100)]
    project.write(shop(servers[0], urls=[f"{each.url}/1" for each in servers], deletions=True), cluster=cluster).run()
    redesign(servers[0], listings(card(n, price="amount") for n in range(1, 15)))
    redesign(servers[1], listings(card(n, price="amount") for n in range(100, 115)))
    project.run(expect=3)
    assert current(project) == prices([*range(15), *range(100, 115)])
    project.run("--accept")
    assert current(project) == dict.fromkeys(map(str, [*range(1, 15), *range(100, 115)]))
    project.verify()


def test_fields_change_in_a_folder_in_s3_that_a_cluster_collects(serve, project, cluster, bucket):
    server, cluster["workers"] = serve(listings(card(n, more="<u>red</u>") for n in range(15))), 1
    project.write(shop(server, key=None), cluster=cluster, output=bucket).run()
    project.write(shop(server, key=None, fields=FIELDS | {"colour": "u"}), cluster=cluster, output=bucket).run()
    download(bucket, project)
    assert [row["colour"] for row in project.rows("records/s0")] == ["red"] * 15
    assert project.verify()["checked"]["runs"] == 3
