"""What the pipelines make of a page: cleaned, deduplicated, scored, in the ledger, and stored or accounted for."""

import os
import signal
import time
from datetime import UTC, date, datetime

import pytest
import yaml
from support.pages import html, page, words
from support.project import PATIENCE, Project, children_of, site, wait_until
from support.shop import FIXTURES, URL
from support.web import Answer, text_file

import dcrawl


def replayed(folder, **keys):
    """The recorded shop under its job, with some keys changed. This is how the manual has users test theirs."""
    project = Project(folder)
    project.file.write_text(yaml.safe_dump(yaml.safe_load((FIXTURES / "job.yaml").read_text()) | keys))
    result = dcrawl.run(project.file, replay=FIXTURES / "format-1", output=project.out)
    assert result.outcome == "complete"
    return project


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return replayed(tmp_path_factory.mktemp("shop"), score={"authority": {"shop.example.test": 4}})


def by_path(project, **choice):
    documents = dcrawl.open(project.out).documents(**choice)
    return documents.set_index(documents.url.str.removeprefix(URL))


def test_twins_are_marked_and_kept_and_only_the_original_is_claimed(shop):
    documents = by_path(shop, duplicates=True)
    twins = documents.dropna(subset="duplicate_of")
    assert twins.duplicate_kind.to_dict() == {"/story/print": "exact", "/story/longer": "near"}
    assert set(twins.duplicate_of) == {documents.doc_id["/story"]}
    claimed = set(dcrawl.open(shop.out).ledger().row_key)
    assert documents.doc_id["/story"] in claimed and claimed.isdisjoint(twins.doc_id)


def test_each_change_is_a_version_with_a_claim_of_its_own(shop):
    collection = dcrawl.open(shop.out)
    products = collection.records("products", history=True)
    assert products[["key", "version", "change"]].values.tolist() == [
        ["lamp", 1, "new"], ["hat", 1, "new"], ["lamp", 2, "changed"], ["hat", 2, "deleted"],
    ]  # fmt: skip
    claims = collection.ledger(filters=[("source", "=", "products")])
    assert list(claims.snapshot_status) == ["intact", "intact", "edited", "deleted"]
    assert list(claims.content_hash) == list(products.content_hash)


def test_the_jobs_rules_decide_what_is_a_twin_and_what_is_left_out(tmp_path):
    documents = by_path(replayed(tmp_path, dedup={"near": None}, access={"opt_outs": "skip"}))
    assert sorted(documents.index) == ["/", "/lamp", "/paper", "/story", "/story/longer"]


def test_a_document_and_its_claim_carry_what_the_page_states(shop):
    documents = {row["url"]: row for row in shop.rows("documents")}
    news, paper = documents[URL + "/news"], documents[URL + "/paper"]
    assert (news["title"], news["language"], news["license"], news["opt_outs"]) == (
        "Café news",
        "en",
        "CC-BY-4.0",
        ["noai"],
    )
    assert news["published"] == datetime(2020, 3, 6, 4, 30, tzinfo=UTC)
    assert (paper["published"], paper["published_raw"], paper["license"]) == (None, "2019", "MIT")
    claims = {row["row_key"]: row for row in shop.rows("ledger")}
    claim = claims[news["doc_id"]]
    assert claim["evidence"] in news["text"] and claim["content_hash"] == news["content_hash"]
    assert claim["quote_or_anchor"] == f"{news['warc_file']}#offset={news['warc_offset']}"
    assert (claim["date_published"], claim["score_authority"], claim["robots_status"]) == ("2020-03-05", 4, "allowed")
    assert claim["prov_activity_id"] == f"prov:pages:{news['run_id']}"
    assert news["score"] == sum(value for name, value in claim.items() if name.startswith("score_"))
    assert (claims[paper["doc_id"]]["source_type"], claims[paper["doc_id"]]["date_published"]) == ("paper", "2019")


def test_opt_outs_are_recorded_from_every_place_and_can_be_skipped(serve, project):
    routes = {
        "/robots.txt": text_file("User-agent: *\nContent-Signal: /signal ai-train=no"),
        "/.well-known/tdmrep.json": text_file('[{"location": "/reserved", "tdm-reservation": 1}]'),
        "/": page("Home", "/header", "/meta", "/signal", "/reserved"),
        "/header": page("Header", "/behind", headers={"X-Robots-Tag": "noarchive", "TDM-Reservation": 1}),
        "/meta": page("Meta", head='<meta name="tdm-reservation" content="1">'),
        "*": lambda visit: page(visit.path),
    }
    source = site(serve(routes).url + "/", fields={"heading": "title"})
    project.write(source).run()
    assert project.by_path("documents", "opt_outs") == {
        "/": [], "/behind": [], "/header": ["noarchive", "tdm-reservation"], "/meta": ["tdm-reservation"],
        "/signal": ["content-signal:ai-train=no"], "/reserved": ["tdm-reservation"],
    }  # fmt: skip
    project.out = project.folder / "skipping"
    project.write(source, output="skipping", access={"opt_outs": "skip"}).run()
    assert sorted(project.by_path("documents")) == ["/", "/behind"] and len(project.rows("records/s0")) == 2
    assert list(project.fates().values()).count("opt_out") == 4


def test_duplicates_are_found_among_pages_in_flight_together_and_across_runs(serve, project):
    text = words("twin", 400)
    twins = {f"/twin/{n}": page("Twin", text=text) for n in range(12)}
    empty = {f"/empty/{n}": Answer("<title>Empty</title>") for n in range(2)}
    server = serve({"/": page("Home", *twins, *empty), **twins, **empty})
    project.write(site(server.url + "/"), politeness={"concurrency_per_host": 12}, workers=2).run()
    rows = project.by_path("documents")
    [original] = [rows[path]["doc_id"] for path in twins if not rows[path]["duplicate_of"]]
    assert {(rows[path]["duplicate_of"], rows[path]["duplicate_kind"]) for path in twins} == {
        (None, None),
        (original, "exact"),
    }
    assert [rows[path]["duplicate_of"] for path in empty] == [None, None] and len(project.rows("ledger")) == 4

    server.routes |= {"/near": page("Near", text=text + " And one more line."), "/far": page("Far", text=text[:1500])}
    project.write({**site(server.url + "/near", server.url + "/far"), "name": "later"}).run()
    rows = project.by_path("documents")
    assert (rows["/near"]["duplicate_of"], rows["/near"]["duplicate_kind"]) == (original, "near")
    assert rows["/far"]["duplicate_of"] is None


def test_a_very_large_text_and_every_type_of_field_are_stored_whole(serve, project):
    text = "\n".join(words(n) for n in range(12_000))
    values = '<b>-9007199254740993</b><i>0.1</i><u>no</u><time>1969-12-31T23:00:00.5-02:00</time><s>{"a": []}</s>'
    server = serve({"/": page("Home", "/big", body=values), "/big": text_file(text)})
    kinds = {"int": "b", "float": "i", "bool": "u", "date": "time", "timestamp": "time", "json": "s", "list": "b, i"}
    project.write(
        site(server.url + "/", fields={kind: {"css": css, "type": kind} for kind, css in kinds.items()})
    ).run()
    assert len(text) > 10_000_000 and project.by_path("documents", "text")["/big"] == text
    [record] = project.rows("records/s0")
    assert [record[kind] for kind in kinds] == [
        -9007199254740993, 0.1, False, date(1969, 12, 31), datetime(1970, 1, 1, 1, 0, 0, 500_000, UTC), '{"a": []}',
        ["-9007199254740993", "0.1"],
    ]  # fmt: skip
    assert record["key"] == server.url + "/"


def test_an_error_in_a_pipeline_costs_only_its_url(serve, project):
    (project.folder / "picky.py").write_text(
        "class Picky:\n"
        "    def process_item(self, item):\n"
        "        if item.title == 'Bad':\n"
        "            raise ValueError('not this one')\n"
        "        if item.title == 'Odd':\n"
        "            item.language = 7\n"
        "        item.text = item.text.upper()\n"
        "        return item\n"
    )
    server = serve(
        {
            "/": page("Home", "/bad", "/odd"),
            "/odd": page("Odd"),
            "/bad": page("Bad", "/behind"),
            "/behind": page("Behind"),
        }
    )
    project.write(site(server.url + "/"), settings={"ITEM_PIPELINES": {"picky.Picky": 300}}).run()
    assert project.by_path("blockers", "evidence") == {
        "/bad": "ValueError: not this one",
        "/odd": 'TypeError: the column "language" of documents takes string values, not int',
    }
    assert sorted(project.by_path("documents")) == ["/", "/behind"]
    assert project.by_path("documents", "text")["/"] == words("Home").upper()
    assert "not this one" in (project.last_run / "diagnostics.jsonl").read_text()
    project.verify()


def test_a_page_that_hangs_or_crashes_its_parser_costs_one_blocker(serve, project):
    (project.folder / "sitecustomize.py").write_text(
        "import ctypes, selectolax.lexbor as lexbor\n"
        "parser = lexbor.LexborHTMLParser\n"
        "class Fragile(parser):\n"
        "    def __init__(self, html):\n"
        "        if 'crash me' in html:\n"
        "            ctypes.string_at(0)\n"
        "        parser.__init__(self, html)\n"
        "lexbor.LexborHTMLParser = Fragile\n"
    )
    routes = {"/crash": page("Crash", text="crash me"), "/hang": page("a" * 60 + "!")}
    others = [f"/{n}" for n in range(20)]
    server = serve(
        {"/": page("Home", *others[:10], *routes, *others[10:]), **routes, "*": lambda visit: page(visit.path)}
    )
    source = site(server.url + "/", fields={"slow": {"css": "title", "regex": "^(a+)+$"}})
    project.write(source, politeness={"concurrency_per_host": 8}, limits={"max_parse_seconds": 3}).run()
    evidence = project.by_path("blockers", "evidence")
    assert sorted(evidence) == ["/crash", "/hang"] and len(project.by_path("documents")) == 21
    assert "Segmentation fault" in evidence["/crash"] and "max_parse_seconds" in evidence["/hang"]
    assert len(server.pages) == 23


def test_a_page_is_not_blamed_for_the_time_that_its_run_was_paused(serve, project):
    """As by Ctrl-Z, in the middle of the page."""
    (project.folder / "sitecustomize.py").write_text(
        "import os, signal, selectolax.lexbor as lexbor\n"
        "parser = lexbor.LexborHTMLParser\n"
        "class Pausing(parser):\n"
        "    def __init__(self, html):\n"
        "        if not os.path.exists('paused'):\n"
        "            os.mkdir('paused')\n"
        "            os.killpg(0, signal.SIGSTOP)\n"
        "        parser.__init__(self, html)\n"
        "lexbor.LexborHTMLParser = Pausing\n"
    )
    server = serve({"/": page("Home")})
    with project.write(site(server.url), limits={"max_parse_seconds": 3}).running() as process:
        os.waitpid(process.pid, os.WUNTRACED)
        time.sleep(3.2)
        os.killpg(process.pid, signal.SIGCONT)
        assert process.wait(PATIENCE) == 0
    assert project.by_path("documents", "title") == {"/": "Home"} and server.paths == ["/"]


def test_an_extraction_process_killed_from_outside_costs_nothing(serve, project):
    big = html("Big", body=f"<p>{words(1)}</p>" * 1500)
    server = serve({"/": page("Home", *(f"/{n}" for n in range(25))), "*": Answer(big)})
    with project.write(site(server.url + "/")).running() as process:
        wait_until(lambda: len(server.pages) >= 10)
        time.sleep(0.05)
        os.kill(children_of(process.pid)[0], signal.SIGKILL)
        assert process.wait(PATIENCE) == 0
    assert len(project.by_path("documents")) == 26 and project.rows("blockers") == []


def test_extraction_that_cannot_start_fails_the_run_and_blocks_nothing(serve, project):
    (project.folder / "sitecustomize.py").write_text(
        "import sys, os\nif 'dcrawl.crawl.pool.process' in sys.orig_argv:\n    print('no memory', file=sys.stderr)\n    os._exit(1)"
    )
    project.write(site(serve({"/": page("Home")}).url + "/"))
    assert "cannot start an extraction process: no memory" in project.run(expect=1).stderr
    (project.folder / "sitecustomize.py").unlink()
    project.run()
    assert project.fates() == {"/": "fetched"}
