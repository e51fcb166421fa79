"""The output folder, as other programs and `dcrawl verify` read it."""

import csv
import hashlib
import hmac
import io
import json
import shutil
import sqlite3

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import sync_playwright
from support.pages import page, words
from support.project import Project, need, site
from support.web import Answer, Site, moved

KEY = "a key"
HOSTILE = "</title><script>document.title='owned'</script><img src=x onerror=alert(1)>\x1b[31m\u202e`[a](b)"
ESCAPED = HOSTILE.replace("<", "&lt;")
TABLES = ["documents", "urls", "blockers", "ledger", "records/s0"]


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Two signed runs over a small site with hostile text in it."""
    long_path = "/" + "unbroken" * 40
    routes = {
        "/": page(
            ESCAPED, "/formula", "/twin", "/old", "/denied", long_path, "http://127.0.0.9/", text=ESCAPED + words(1)
        ),
        "/formula": page("=HYPERLINK(1)", text='@SUM(1), "quoted" ' + words(2)),
        "/twin": page("Twin", text='@SUM(1), "quoted" ' + words(2)),
        "/old": moved("/formula"),
        "/denied": Answer(ESCAPED + "<script>alert(2)</script>", 403, {"WWW-Authenticate": HOSTILE}),
    }
    server = Site("127.0.0.1", routes)
    project = Project(tmp_path_factory.mktemp("collection") / "project")
    project.env["DCRAWL_LEDGER_KEY"] = KEY
    project.url = server.url
    project.write(site(server.url + "/", fields={"heading": "title", "n": {"css": "nav", "type": "int"}})).run()
    shutil.copy(project.out / "report.html", project.folder / "first.html")
    routes["/"].body = routes["/"].body.replace("</p>", " Later.</p>")
    project.run()
    server.close()
    return project


@pytest.fixture
def copy(collection, request):
    return collection.copy(f"copy-{abs(hash(request.node.name))}")


def test_the_folder_has_every_promised_file(collection):
    assert {path.name for path in collection.out.iterdir()} == {
        *("warc", "documents", "urls", "blockers", "ledger", "records", "runs", "state"),
        *("ledger.csv", "ledger.csv.hmac", "datapackage.json", "report.html"),
    }
    assert {path.name for path in collection.last_run.iterdir()} == {
        "run.json", "manifest.json", "report.html", "report.md", "blockers.md", "sources.json", "diagnostics.jsonl",
    }  # fmt: skip
    run = collection.run_json
    assert (run["format_version"], run["outcome"], run["sources"]["s0"]["pass"]) == (2, "complete", 2)
    assert [run["counts"][name] for name in ("documents", "records", "blocked", "skipped", "pending")] == [
        1,
        0,
        2,
        1,
        0,
    ]
    [source] = json.loads((collection.last_run / "sources.json").read_text())
    assert (source["hosts"][0]["unchanged"], source["hosts"][0]["robots"]) == (2, "none (HTTP 404)")


@pytest.mark.parametrize("table", TABLES)
def test_pandas_and_duckdb_read_each_table_as_the_data_package_describes_it(collection, table):
    resources = json.loads((collection.out / "datapackage.json").read_text())["resources"]
    [resource] = [resource for resource in resources if resource["path"][0].startswith(table + "/")]
    frame = pd.read_parquet(collection.out / table)
    relation = duckdb.read_parquet(f"{collection.out / table}/*.parquet")
    assert list(frame.columns) == relation.columns == [field["name"] for field in resource["schema"]["fields"]]
    assert len(frame) == len(relation.fetchall()) > 0
    assert len({pq.read_schema(collection.out / path) for path in resource["path"]}) == 1
    assert all(field["description"] for field in resource["schema"]["fields"])


def test_the_ledger_csv_is_signed_and_no_cell_is_a_formula(collection):
    raw = (collection.out / "ledger.csv").read_bytes()
    header, *rows = csv.reader(io.StringIO(raw.decode(), newline=""))
    assert raw.startswith(b"claim_id,claim,sub_question,") and len(header) == 22
    assert [row[0] for row in rows] == [row["claim_id"] for row in collection.rows("ledger")]
    cells = {cell for row in rows for cell in row}
    assert "'=HYPERLINK(1)" in cells and not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert "=HYPERLINK(1)" in {row["source_title"] for row in collection.rows("ledger")}
    canonical = io.StringIO()
    csv.writer(canonical, lineterminator="\n").writerows([cell.strip() for cell in row] for row in [header, *rows])
    digest = hmac.new(KEY.encode(), canonical.getvalue().encode(), hashlib.sha256).hexdigest()
    assert (collection.out / "ledger.csv.hmac").read_text() == f"d-research-skill/hmac-sha256/v1 {digest}\n"


def test_the_blocker_report_says_what_was_tried_seen_and_possible(collection):
    report = (collection.last_run / "blockers.md").read_text()
    group = report[report.index("## 127.0.0.1") : report.index("### not_found")]
    assert "### forbidden (1)" in group and f"`{collection.url}/denied`" in group
    assert "Tried: 1 request, which got HTTP 403" in group and "ask the operator" in group
    [shown] = [line for line in group.splitlines() if "<script>" in line]
    assert shown.startswith("  - Shown by: `` HTTP 403") and shown.endswith(" ``") and "\x1b" not in report


def test_why_follows_redirects_and_prints_no_control_characters(collection):
    answer = collection.ask("why", collection.url.removeprefix("http://") + "/old?utm_source=x#top")
    assert (answer["outcome"], answer["target"]["outcome"], len(answer["history"])) == ("redirected", "unchanged", 2)
    assert collection.ask("why", collection.url + "/never")["outcome"] == "unknown"
    printed = collection.dcrawl("why", collection.out, collection.url + "/denied").stdout
    assert "blocked (forbidden)" in printed and "Advice" in printed and not {"\x1b", "\u202e"} & set(printed)


def test_readers_write_nothing(collection):
    before = collection.fingerprint()
    assert collection.ask("status")["tables"]["documents"] == 4
    assert "idle, 2 runs" in collection.dcrawl("status", collection.out).stdout
    assert collection.verify()["checked"]["signatures"] == 3
    assert collection.fingerprint() == before


def test_verify_says_what_it_could_not_check_and_needs_no_state(copy):
    shutil.rmtree(copy.out / "state")
    del copy.env["DCRAWL_LEDGER_KEY"]
    assert "Not checked: the signatures" in copy.dcrawl("verify", copy.out).stdout
    assert "would be added again" in copy.run(expect=1).stderr
    copy.env["DCRAWL_LEDGER_KEY"] = "another key"
    assert "Failed, with 3 problems" in copy.dcrawl("verify", copy.out, expect=1).stdout


def test_the_next_run_repairs_derived_files(copy):
    for name in ("ledger.csv", "datapackage.json", "report.html"):
        (copy.out / name).write_text("spoiled")
    copy.run(expect=1)  # The site is gone by now.
    assert json.loads((copy.out / "datapackage.json").read_text())["name"] == "test"
    assert (copy.out / "report.html").read_bytes() == (copy.last_run / "report.html").read_bytes()
    copy.verify()


@pytest.mark.parametrize("place", ["run.json", "state"])
def test_a_newer_format_is_refused_and_left_untouched(copy, place):
    if place == "state":
        db = sqlite3.connect(copy.out / "state" / "state.sqlite")
        db.execute("PRAGMA user_version = 99")
        db.close()
    else:
        (copy.last_run / "run.json").write_text(json.dumps({**copy.run_json, "format_version": 99}))
    tables = {path: mark for path, mark in copy.fingerprint().items() if path.name != "lock"}
    assert "format_version 99" in copy.run(expect=1).stderr
    assert "upgrade dcrawl" in copy.dcrawl("why", copy.out, "127.0.0.1", expect=1).stderr
    assert tables.items() <= copy.fingerprint().items()


def test_a_folder_with_other_peoples_files_is_not_overwritten(project):
    project.out.mkdir()
    (project.out / "report.html").write_text("mine")
    assert "report.html" in project.write(site("http://127.0.0.1:9/")).run(expect=1).stderr
    assert [path.name for path in project.out.iterdir()] == ["report.html"]


def test_the_report_is_inert_and_whole_offline_on_a_phone_and_in_print(collection):
    chromium = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    address, events = (collection.folder / "first.html").as_uri(), []
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=quiet) as browser:
        # The page's own policy is switched off, so that the escaping is what is tested.
        tab = browser.new_page(viewport={"width": 360, "height": 700}, offline=True, bypass_csp=True)
        tab.on("request", lambda request: events.append(request.url))
        tab.on("dialog", lambda dialog: events.append(dialog.message) or dialog.dismiss())
        tab.goto(address)
        assert events == [address] and tab.title() == "test: complete · dcrawl"
        assert tab.locator("script, img").count() == 0
        assert "<script>document.title='owned'</script>" in tab.locator("article h3").first.inner_text()
        assert {"URLs over time", "Hosts", "Blockers", "Duplicates", "Scores", "Sample documents"} <= set(
            tab.locator("h2").all_inner_texts()
        )
        assert tab.locator("polyline.done").bounding_box()["width"] > 50
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        tab.set_viewport_size({"width": 700, "height": 1000})
        tab.emulate_media(media="print")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 700 and tab.pdf().startswith(b"%PDF")
