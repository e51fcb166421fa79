"""`dcrawl show`, and the exports that are made of documents."""

import csv
import errno
import hashlib
import io
import json
import re
import shutil
from pathlib import Path
from unittest import mock

import pytest
import yaml
from support.archives import record, wayback
from support.office import docx, para
from support.pages import guide, html, page, words
from support.project import ROOT, api, site
from support.web import Answer, as_json, moved, text_file

from dcrawl.audit.quotes import id_of
from dcrawl.cli.printing import say_document

SECRET = "k5e1f09c7d3a"
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


def printed(project, *arguments, expect=0):
    done = project.dcrawl("show", project.out, *arguments, expect=expect)
    return done.stderr if expect else done.stdout


def exported(project, form, *more, expect=0):
    target = project.folder / f"{form}-{len(list(project.folder.iterdir()))}"
    return target, project.dcrawl("export", project.out, "--format", form, "-o", target, *more, expect=expect)


def chunks(project, *more):
    return list(map(json.loads, exported(project, "chunks", *more)[0].read_text().splitlines()))


def index_of(folder):
    with (folder / "index.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def server(serve, project):
    routes = {
        "/docs/a": guide("/old", "/twin", "/shut", "/p.png", "/fees.csv"),
        "/old": moved("/new"),
        "/new": page("New"),
        "/twin": page("New"),
        "/shut": Answer("No", 403),
        "/p.png": Answer(PICTURE, content_type="image/png"),
        "/fees.csv": Answer('Boat,Depth\n"Grey Heron",-5\nTern,5\n', content_type="text/csv"),
        "*": page("Other"),
    }
    server = serve(routes)
    project.write(site(*(server.url + path for path in routes if path not in ("*", "/new")), max_depth=0)).run()
    return server


def test_slices_join_to_the_whole_and_the_outline_says_where_to_start(server, project):
    url, asked = server.url + "/docs/a", len(server.visits)
    row, text, offset = project.by_path("documents")["/docs/a"], "", 0
    while offset is not None:
        part = project.ask("show", row["doc_id"], "--offset", offset, "--length", 1500)
        text, offset = text + part["text"], part["next_offset"]
    assert (text, part["url"], part["title"]) == (row["text"], url, "Guide") and printed(project, url) == text + "\n"
    markdown = project.ask("show", url, "--markdown")["text"]
    assert f"[the **new** rates]({server.url}/docs/rates?a=%281%29)" in markdown and row["markdown"] is None
    outline = project.ask("show", url, "--outline")["headings"]
    assert [(each["level"], each["text"]) for each in outline[1:]] == [(2, "Fees"), (3, "Visitors"), (2, "Steps")]
    steps = outline[-1]
    assert text[steps["offset"] :].startswith("Steps\n") and markdown[steps["markdown_offset"] :].startswith("## Steps")
    assert printed(project, url, "--outline").split()[-4:] == [*map(str, list(steps.values())[2:]), "##", "Steps"]
    assert "past the end" in printed(project, url, "--offset", len(text) + 1, expect=2)
    assert "at least 1" in printed(project, url, "--length", 0, expect=2)
    assert len(server.visits) == asked


def test_a_document_is_found_by_any_address_that_leads_to_it(server, project):
    ids, bare = project.by_path("documents", "doc_id"), server.url.removeprefix("http://")
    typed = {f" {bare}/new?utm_source=x#top ": "/new", f"<{server.url}/old>": "/new", f"{bare}/twin": "/twin"}
    for name, path in {**typed, ids["/new"].upper(): "/new"}.items():
        assert project.ask("show", name)["doc_id"] == ids[path]
    assert "`blocked`" in printed(project, f"{bare}/shut", expect=2)
    assert "no seed, sitemap or collected page" in printed(project, "harbour fees", expect=2)
    assert "no document or record" in printed(project, "0123456789abcdef-1", expect=2)


def test_a_url_means_the_current_version_and_an_id_its_own(server, project):
    first, twin = (project.by_path("documents")[path] for path in ("/new", "/twin"))
    server.routes |= {"/new": page("Newer"), "/twin": Answer("Gone", 410)}
    project.run()
    assert project.ask("show", first["url"])["title"] == "Newer"
    assert words("New") in printed(project, first["doc_id"], "--markdown")
    assert f"its last version is {twin['doc_id']}" in printed(project, twin["url"], expect=2)
    assert [len(index_of(exported(project, "files", *more)[0])) for more in ((), ("--history",))] == [4, 6]


def test_raw_gives_the_bytes(server, project):
    url = server.url + "/p.png"
    assert printed(project, url, "--raw").encode(errors="surrogateescape") == PICTURE
    assert printed(project, url, "--raw", "--offset", 1, "--length", 3) == "PNG"
    assert "not text" in printed(project, url, "--raw", "--json", expect=2)
    assert project.ask("show", server.url + "/new", "--raw")["text"] == html("New")


def test_a_terminal_gets_tabs_but_no_escape_codes():
    for is_terminal, expected in ((True, "a\tb\n\ufffd[2J\ufffd\ufffd\n"), (False, "a\tb\n\ufffd[2J\ufffd\u2067\n")):
        stream = io.TextIOWrapper(io.BytesIO(), "utf-8")
        with mock.patch("sys.stdout", stream), mock.patch.object(stream, "isatty", return_value=is_terminal):
            say_document("a\tb\r\n\x1b[2J\x9b\u2067")
        assert stream.buffer.getvalue().decode() == expected


def test_markdown_from_the_archive_is_that_of_the_column_by_the_runs_own_job(serve, project):
    url, other = serve({"/a": guide()}).url + "/a", project.copy("other")
    source = site(url, max_depth=0, extract={"drop": ["table"]})
    other.write(source, extract={"markdown": True, "content": "main"}).run()
    project.write(source, extract={"content": "main"}).run()
    project.write(site(url)).file.unlink()
    [column] = other.by_path("documents", "markdown").values()
    assert project.ask("show", url, "--markdown")["text"] == column and "Heron" not in column


def test_archive_copies(serve, project):
    copies = {
        ("20200101000000", "http://dead.example/"): page("Old"),
        ("20210101000000", "http://dead.example/"): guide(),
    }
    (project.folder / "a.warc.gz").write_bytes(record("http://gone.example/x/", "2019-01-01", bytes(guide())))
    service = {"provider": "wayback", "base_url": serve(wayback(copies)).url, "match": "dead.example"}
    project.write(
        {"kind": "archive", **service}, {"kind": "archive", "provider": "files", "paths": ["a.warc.gz"]}
    ).run()
    assert "](http://dead.example/rates" in printed(project, "dead.example", "--markdown")
    assert "](http://gone.example/x/rates" in printed(project, "gone.example/x/", "--markdown")


def test_a_file_and_a_record(serve, project):
    document = docx(para("Fees", '<w:outlineLvl w:val="1"/>') + para("Due in May."))
    routes = {"/a.docx": Answer(document, content_type=None), "/api": as_json({"items": [{"id": "a*b"}]})}
    url = serve(routes).url
    project.write(site(url + "/a.docx"), api(url + "/api")).run()
    assert printed(project, url + "/a.docx", "--markdown") == "## Fees\n\nDue in May.\n"
    assert index_of(exported(project, "files")[0])[0]["file"].endswith(".docx")
    [row] = project.rows("records/s1")
    assert [printed(project, id_of(row), *more) for more in ((), ("--markdown",))] == ["id: a*b\n", "id: a\\*b\n"]
    assert json.loads(printed(project, id_of(row), "--raw")) == {"items": [{"id": "a*b"}]}


def test_a_folder_of_the_release(project):
    shutil.copytree(ROOT / "tests/fixtures/format-1", project.out)
    before, rows = project.fingerprint(), {row["doc_id"]: row for row in project.rows("documents")}
    made = chunks(project)
    assert made and all(each["text"] == rows[each["doc_id"]]["text"][each["start"] : each["end"]] for each in made)
    shown = project.ask("show", made[0]["url"], "--markdown")
    assert shown["warnings"] == [] and made[0]["text"].split()[-1] in shown["text"]
    assert [exported(project, form)[1].stderr for form in ("markdown", "files")] == ["", ""]
    assert project.fingerprint() == before


def test_words_from_the_markdown_pass_claim_and_verify(server, project):
    ids = project.by_path("documents", "doc_id")

    def evidence(path, quote, expect=0):
        return project.ask("claim", "So", "--doc", ids[path], f"--quote={quote}", expect=expect).get("quote")

    markdown = printed(project, ids["/docs/a"], "--markdown")
    assert evidence("/docs/a", re.search(r"See .*?/docs", markdown)[0]) == "See the new rates"
    assert evidence("/docs/a", re.search(r"\| \[Tern.*", markdown)[0]) == "Tern\t-5\ta | b"
    assert evidence("/fees.csv", "| Grey Heron | -5 |") == 'Grey Heron",-5'
    assert evidence("/docs/a", "See [the **old** rates]", expect=1) is None
    assert project.verify()["checked"]["quotes"] == 3
    cut = project.dcrawl("claim", project.out, "So", "--doc", ids["/docs/a"], "--quote", "Heron 10", expect=1)
    assert "only as part of a longer word or number" in cut.stderr
    project.env["XDG_CACHE_HOME"] = str(project.folder / "cache")
    assert "CO₂" in project.ask("search", "CO2")[0]["passage"]


def test_markdown_files_have_front_matter_that_a_title_cannot_break(serve, project):
    title = "a: [b\u2028---\u2028x: !!python/name:os.system '\""
    paths = ["/a", "/A", "/..%2f..%2fcon.exe", "/" + "тире" * 70, "/?q=a/../b"]
    server = serve({"*": lambda visit: page(title, text=words(visit.target)), "/a": guide()})
    project.write(site(*(server.url + path for path in paths), max_depth=0)).run()
    rows, (folder, done) = {row["doc_id"]: row for row in project.rows("documents")}, exported(project, "markdown")
    assert "5 documents" in done.stdout and len({file.name.lower() for file in folder.iterdir()}) == 5
    for file in folder.iterdir():
        assert re.fullmatch(r"\w[\w-]+\.md", file.name) and len(file.name.encode()) < 200
        _, head, body = re.split(r"(?m)^---\n", file.read_text(), maxsplit=2)
        row = rows[(front := yaml.safe_load(head))["doc_id"]]
        assert all(row[name] == value for name, value in front.items()) and front["title"] and front["fetched_at"]
        assert body == "\n" + printed(project, row["doc_id"], "--markdown")


def test_files_are_the_original_bytes(server, project):
    folder, _ = exported(project, "files")
    index = index_of(folder)
    assert sorted(Path(row["file"]).suffix for row in index) == [".csv", ".html", ".html", ".png"]
    assert all(hashlib.sha256((folder / row["file"]).read_bytes()).hexdigest() == row["body_hash"] for row in index)


def test_chunks_are_slices_of_the_text_under_their_headings(server, project):
    row = project.by_path("documents")["/docs/a"]
    own = [each for each in chunks(project, "--chunk-size", 400) if each["doc_id"] == row["doc_id"]]
    assert all(each["text"] == row["text"][each["start"] : each["end"]] and len(each["text"]) <= 400 for each in own)
    assert " ".join(each["text"] for each in own).split() == row["text"].split()
    [fees] = (each for each in own if "Heron" in each["text"])
    assert fees["headings"] == ["Harbour guide", "Fees", "Visitors"] and fees["text"].startswith("Fees\n\nVisitors")
    assert any("def fee" in each["text"] and "return 2" in each["text"] for each in own)


@pytest.mark.parametrize(
    ("form", "more", "message"),
    [
        ("markdown", ["--table", "ledger"], "is made of documents"),
        ("files", ["--without", "warc"], "only with the format package"),
        ("chunks", ["--chunk-size", "5"], "at least 100"),
        ("jsonl", ["--chunk-size", "500"], "only with the format chunks"),
    ],
)
def test_options_that_do_not_fit_are_refused(project, form, more, message):
    shutil.copytree(ROOT / "tests/fixtures/format-1", project.out)
    target, done = exported(project, form, *more, expect=2)
    assert message in done.stderr and not target.exists()


def test_a_full_disk_leaves_nothing_half_written(server, project):
    before, open_file = set(project.folder.iterdir()), Path.open

    def until_full(path, mode="r", *others, **options):
        if "w" in mode and len(list(path.parent.iterdir())) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_file(path, mode, *others, **options)

    with mock.patch.object(Path, "open", until_full):
        assert all("No space" in exported(project, form, expect=1)[1].stderr for form in ("markdown", "files"))
    assert set(project.folder.iterdir()) == before


def test_without_the_warc_the_stored_text_is_used_and_that_is_said(server, project):
    shutil.rmtree(project.out / "warc")
    shown = project.ask("show", server.url + "/docs/a", "--markdown")
    assert "the new rates" in shown["text"] and "missing or damaged" in shown["warnings"][0]
    assert "missing or damaged" in printed(project, server.url + "/new", "--raw", expect=1)
    assert "3 documents had to be written from the stored text" in exported(project, "chunks")[1].stderr
    assert "dcrawl recover" in exported(project, "files", expect=1)[1].stderr
    project.dcrawl("recover", project.out, expect=3)
    folder, done = exported(project, "files")
    assert "4 documents got no file" in done.stderr and all(row["problem"] for row in index_of(folder))


def everything_from(project, urls):
    forms = ("--markdown", "--outline", "--raw")
    runs = [project.dcrawl("show", project.out, url, form, expect=None) for url in urls for form in forms]
    files = [file for form in ("markdown", "files") for file in exported(project, form)[0].iterdir()]
    return str([runs, chunks(project), [file.read_bytes() for file in files]])


def test_a_secret_stays_masked_though_the_warc_has_it(serve, project):
    routes = {
        "/plain": page("Plain", body=f"<h2>Key {SECRET}</h2><p>{words(1)}</p>"),
        "/split": page("Split", body=f'<h2>Key <a href="/{SECRET}">k5e1<wbr>f09c7d3a</a></h2><p>{words(2)}</p>'),
        "/title": page("Key &#107;5e1f09c7d3a"),
    }
    server, project.env["KEY"] = serve(routes), SECRET
    urls = [server.url + path for path in routes]
    project.write(site(*urls, max_depth=0, headers={"X-Key": "${KEY}"})).run()
    del project.env["KEY"]
    assert "f09c7d3a" not in everything_from(project, urls)
    assert "## Key ~secret.KEY" in printed(project, urls[0], "--markdown").replace("\\", "")
    assert "~secret.KEY~" in printed(project, urls[0], "--raw")
    assert "could not be masked" in printed(project, urls[1], "--raw", expect=1)


def test_a_secret_that_only_a_link_has_is_masked_where_it_is_known(serve, project):
    url = serve({"/": page("A", text=f'{words(1)} <a href="/&#107;5e1f09c7d3a">more</a>')}).url + "/"
    project.env["KEY"] = SECRET
    project.write(site(url, max_depth=0, headers={"X-Key": "${KEY}"})).run()
    assert "/~secret.KEY~)" in printed(project, url, "--markdown")


def test_what_was_redacted_or_taken_out_by_a_pipeline_does_not_come_back(serve, project, monkeypatch):
    (project.folder / "no_names.py").write_text(
        "class NoNames:\n    def process_item(self, item):\n"
        "        item.text = item.text.replace('Zyxwv', 'X')\n        return item\n"
    )
    monkeypatch.syspath_prepend(project.folder)
    server = serve({"/a": page("A", body="<h2>Zyxwv</h2><p>Ask Zyxwv.</p>"), "/b": text_file("Qponm lives here.")})
    settings = {"ITEM_PIPELINES": {"no_names.NoNames": 50}}
    project.write(site(server.url + "/a", server.url + "/b", max_depth=0), settings=settings).run()
    doc_id = project.by_path("documents", "doc_id")["/b"]
    project.dcrawl("redact", project.out, server.url + "/b", "--reason", "asked")
    assert "Qponm" not in everything_from(project, [doc_id]) and "redacted" in printed(
        project, server.url + "/b", expect=2
    )
    assert "Zyxwv" not in printed(project, server.url + "/a", "--markdown") + str(chunks(project))


def test_a_local_file_is_shown_by_its_path_after_it_is_gone(project):
    (project.folder / "my notes").mkdir()
    (project.folder / "my notes/quay.md").write_text("Quay\n====\n\nIt __closes__ in May.\n")
    project.write({"kind": "files", "paths": ["my notes/*"]}).run()
    shutil.rmtree(project.folder / "my notes")
    shown = project.ask("show", "./my notes/quay.md", "--markdown")
    assert shown["text"] == "# Quay\n\nIt **closes** in May." and chunks(project)[0]["headings"] == ["Quay"]
    made = project.ask("claim", "So", "--doc", shown["doc_id"], "--quote", "It **closes** in May.")
    assert made["quote"] == "It __closes__ in May." and project.verify()
    assert "no path of the job matched it" in printed(project, "my notes/other.md", expect=2)
