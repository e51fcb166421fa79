"""Files, tables and structured data."""

import json
import shutil
from datetime import UTC, datetime

import pytest
from support.documents import LINE, locked, picture, read, unmapped, zipped
from support.pages import page
from support.project import need, site
from support.web import Answer

from dcrawl.demo.files import pdf


def test_a_crawl_follows_citation_pdf_url_and_lists_what_it_cannot_read(serve, project):
    head = '<meta name="citation_pdf_url" content="/paper"><meta name="citation_author" content="A"><meta name="citation_author" content="B">'
    head += '<script type="application/ld+json">{broken</script><script type="application/ld+json">{"@type": "Article"}</script>'
    routes = {
        "/paper": Answer(pdf("A paper", "First page", "", "Third page")),
        "/locked": Answer(locked("secret")),
        "/bomb": Answer(zipped({"word/document.xml": " " * 3_000_000})),
    }
    routes |= {
        "/unknown": Answer(b"\x00\x01", content_type="application/x-thing"),
        "/login.pdf": Answer(
            '<html><title>Sign in</title><form><input type="password"></form>', content_type="application/pdf"
        ),
    }
    server = serve(
        {**routes, "/": page("Home", *list(routes)[1:], head=head, body="<table><tr><td>007<td>1,50</table>")}
    )
    project.write(
        site(server.url), extract={"tables": True, "structured": True}, limits={"max_body_bytes": 1_000_000}
    ).run()
    documents = project.by_path("documents")
    paper, home = documents["/paper"], documents["/"]
    assert (paper["media_type"], paper["title"], paper["published"], paper["access_method"]) == (
        "application/pdf",
        "A paper",
        datetime(2026, 4, 1, tzinfo=UTC),
        "public_file",
    )
    assert [paper["text"][start:][:5] for start in json.loads(paper["page_starts"])] == ["First", "Third", "Third"]
    assert json.loads(home["tables"]) == [{"caption": None, "page": None, "rows": [["007", "1,50"]]}]
    structured = json.loads(home["structured"])
    assert structured["citation"]["citation_author"] == ["A", "B"] and structured["json-ld"] == [{"@type": "Article"}]
    assert (documents["/unknown"]["media_type"], documents["/unknown"]["flags"]) == ("application/x-thing", ["no_text"])
    assert project.by_path("blockers", "type") == {"/locked": "encrypted", "/bomb": "too_large", "/login.pdf": "login"}
    project.verify()


@pytest.mark.parametrize(("stalls", "flag"), [(1, "ocr"), (2, "no_text_layer")])
def test_a_page_that_tesseract_is_too_slow_for_gets_one_more_try(monkeypatch, tmp_path, stalls, flag):
    program = tmp_path / "tesseract"
    program.write_text(
        '#!/bin/sh\necho >> "$0.tries"\n[ $(wc -l < "$0.tries") -gt $STALLS ] || exec sleep 60\necho Tide'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("STALLS", str(stalls))
    monkeypatch.setattr("dcrawl.extract.files.ocr.SECONDS_A_PAGE", 2)
    scan = read(picture("PNG"), ocr="eng")
    assert scan.flags[0] == flag and (scan.text == "Tide" if stalls == 1 else "more than 2 s" in scan.warning)


def test_ocr_reads_pictures_and_scanned_pages(serve, project):
    need(shutil.which("tesseract"), "Tesseract")
    server = serve(
        {
            "/png": Answer(picture("PNG")),
            "/pdf": Answer(picture("PDF")),
            "/unmapped": Answer(unmapped()),
            "/text": Answer(pdf("", LINE)),
        }
    )
    project.write(site(*(server.url + path for path in server.routes)), extract={"ocr": True}).run()
    documents = project.by_path("documents")
    assert [(documents[path]["text"], documents[path]["flags"]) for path in ("/png", "/pdf", "/text")] == [
        (LINE, ["ocr"]),
        (LINE, ["ocr"]),
        (LINE, []),
    ]
    assert (
        "ocr" in documents["/unmapped"]["flags"]
        and "no data for the language xyz" in read(picture("PNG"), ocr="xyz").warning
    )
