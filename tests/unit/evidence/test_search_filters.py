"""Search's filters, positions and earlier versions, and what it reads to stay up to date."""

import shutil

import pytest
from support.project import api, site, target_of
from support.web import Answer, as_json

from dcrawl.evidence.search import updating
from dcrawl.store.folder import Folder
from dcrawl.store.tables.current import current_batches


def article(text, language="en", date=None):
    stated = f'<meta property="article:published_time" content="{date}">' if date else ""
    return Answer(f'<html lang="{language}"><head>{stated}</head><body><main>{text}</main></body></html>')


def paragraphs(*texts):
    return "".join(f"<p>{text}</p>" for text in texts)


def found(project, *arguments):
    return [target_of(hit["url"]) for hit in project.ask("search", *arguments)]


@pytest.fixture(autouse=True)
def own_cache(project):
    project.env["XDG_CACHE_HOME"] = str(project.folder / "cache")


def test_each_filter_narrows_the_hits_and_a_bad_value_is_named(project, serve):
    notice = paragraphs("The quay is closed to lorries while its piles are replaced, which will take all winter.")
    town = serve({"/old": article(notice, date="2019-03-04"), "/vi": article(paragraphs("Bến quay đóng."), "vi-VN")})
    works = [{"id": 1, "title": "A history of the quay", "year": 2021, "language": "fre"}]
    mirror = serve({"/copy": article(notice), "/works": as_json(works)})
    fields = {name: name for name in ("title", "year", "language")}
    project.write(
        site(f"{town.url}/old", f"{town.url}/vi"),
        site(f"{mirror.url}/copy"),
        api(f"{mirror.url}/works", records="@", key="id", fields=fields),
    )
    for source in ("s0", "s1", "s2"):
        project.run("--source", source)
    for filters, wanted in {
        "": "/old /vi /works",
        "--source s0,s2": "/old /vi /works",
        "--source s1": "/copy",  # A duplicate is found where its original is filtered out.
        f"--host {mirror.url}/any": "/copy /works",
        "--host 127.0.0.1 --language VI": "/vi",
        "--host 27.0.0.1": "",
        "--language fr-CA --language vie": "/vi /works",
        "--until 2019-03": "/old",
        "--until 2019-03-03": "",
        "--since 2019-03-05 --until 2021-06-01": "/works",
        "--since 2022": "/copy /vi",  # With no date of publication, the day of capture counts.
    }.items():
        assert sorted(found(project, "quay", *filters.split())) == wanted.split(), filters
    for filters, message in {
        "--source s9": "choose from s0, s1, s2",
        "--since 03/04/2019": "as in 2024, 2024-05 or 2024-05-31",
        "--until 2019-02-30": "--until takes",
        "--since 2020 --until 2019-12": "is after",
        "--language English": "ISO 639",
        "--host [": "--host takes",
    }.items():
        assert message in project.dcrawl("search", project.out, "quay", *filters.split(), expect=2).stderr


def test_hits_are_spread_over_documents_and_their_positions_are_those_of_show(project, serve):
    long = paragraphs(*(f"Tide {n} 🌊 is a spring tide. " + f"Reading {n} is in the book. " * 12 for n in range(12)))
    short = {f"/{name}": article(paragraphs(f"The {name} waits for the tide. " + f"{name} " * 40)) for name in "bc"}
    server = serve({"/long": article(long), **short})
    project.write(site(*(server.url + path for path in ("/long", *short)))).run()
    assert sorted(found(project, "spring tide", "-n", 4)) == ["/b", "/c", "/long", "/long"]
    assert found(project, "spring tide", "-n", 6)[4:] == ["/long", "/long"]
    assert len(found(project, "spring tide", "--per-document", 1)) == 3
    for hit in project.ask("search", "spring tide"):
        shown = project.ask("show", hit["doc_id"], "--offset", hit["start"], "--length", hit["end"] - hit["start"])
        assert shown["text"] == hit["passage"]


def test_history_finds_earlier_versions_and_a_search_reads_only_new_parts(project, serve, monkeypatch):
    same = "The harbour master sets the fares each spring. " * 12
    first = article(paragraphs(same, "The crossing costs four pounds. " * 4))
    server = serve({"/fares": first, "/copy": first, "/kiosk": article(paragraphs("The kiosk sells whelks."))})
    project.write(site(*(server.url + path for path in server.routes))).run()
    assert len(found(project, "crossing")) == 1
    original = found(project, "crossing")[0]
    server.routes |= {
        original: article(paragraphs(same, "Bicycles now go for nothing at all. " * 4)),
        "/kiosk": Answer(status=410),
    }
    project.run()

    opened, read_rows, read_batches = [], updating.read_rows, updating.read_batches
    monkeypatch.setattr(updating, "read_rows", lambda parts, names: opened.extend(parts) or read_rows(parts, names))
    monkeypatch.setattr(
        updating, "read_batches", lambda parts, names: opened.extend(parts) or read_batches(parts, names)
    )
    current = {
        row for batch in current_batches(Folder(project.out), "documents", ["doc_id"]) for row in batch[0].to_pylist()
    }
    assert {hit["doc_id"] for hit in project.ask("search", "harbour whelks")} == current
    assert set(opened) == {Folder(project.out).parts("documents")[-1]}
    opened.clear()
    assert found(project, "whelks") == [] and opened == []

    [deleted] = project.ask("search", "whelks", "--history")
    assert (deleted["version"], deleted["is_current"]) == (1, False)
    assert "an earlier version" in project.dcrawl("search", project.out, "whelks", "--history").stdout
    hits = project.ask("search", "harbour crossing", "--history")
    versions = {(hit["passage"][:11], hit["version"]) for hit in hits if hit["url"].endswith(original)}
    assert versions == {("The harbour", 2), ("The crossin", 1)}


def test_an_index_that_a_redaction_did_not_delete_drops_the_text(project, serve):
    server = serve({"/a": article(paragraphs("Whelks are sold here.")), "/b": article(paragraphs("No whelks today."))})
    project.write(site(f"{server.url}/a", f"{server.url}/b")).run()
    for more in ((), ("--history",)):
        assert len(found(project, "whelks", *more)) == 2
    project.env["XDG_CACHE_HOME"] = str(project.folder / "another user's")
    project.ask("redact", f"{server.url}/a", "--reason", "asked")
    project.env["XDG_CACHE_HOME"] = str(project.folder / "cache")
    assert found(project, "whelks") == found(project, "whelks", "--history") == ["/b"]


def test_after_a_compaction_and_a_change_of_fields_the_index_is_like_a_new_one(project, serve):
    server = serve({})
    for day in range(3):
        server.routes["/tides"] = as_json(
            {"items": [{"id": n, "note": f"tide {n} on day {max(n, day)}"} for n in range(day + 2)]}
        )
        project.write(api(f"{server.url}/tides")).run()
        assert len(found(project, "tide")) == day + 2 and len(found(project, "tide", "--history")) >= day + 2

    def hits(cache):
        project.env["XDG_CACHE_HOME"] = str(project.folder / cache)
        return [sorted(project.ask("search", "tide", *more), key=str) for more in ((), ("--history",))]

    before = hits("cache")
    project.ask("compact")
    assert len(Folder(project.out).parts("records/s0")) < 3 + 1
    assert hits("cache") == hits("new") == before
    project.write(api(f"{server.url}/tides", fields={"title": "note"})).run()
    assert hits("cache") == hits("newer") != before


@pytest.mark.parametrize("lost", [["records/s0"], ["records/s0", "warc"]])
def test_after_a_recovery_the_index_has_what_the_folder_has(project, serve, lost):
    server = serve({})
    for note in ("low tide", "high tide"):
        # It is too long to be brought back from the ledger's excerpt.
        server.routes["/tides"] = as_json({"items": [{"id": 1, "note": note + " at the quay" * 40}]})
        project.write(api(f"{server.url}/tides")).run()
        assert note in project.ask("search", "tide")[0]["passage"]
    for place in lost:
        max((project.out / place).iterdir()).unlink()
    shutil.rmtree(project.out / "state")
    project.dcrawl("recover", project.file, expect=None)
    current = current_batches(Folder(project.out), "records/s0", ["version"])
    versions = [version for batch in current for version in batch[0].to_pylist()]
    assert [hit["version"] for hit in project.ask("search", "tide")] == versions == [1 if "warc" in lost else 2]
