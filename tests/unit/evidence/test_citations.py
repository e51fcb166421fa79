"""References, from a mixed list of identifiers and from pages. The works and their authors are made up."""

import json
import re

import bibtexparser
import pytest
import rispy
from support.demo_site import CommandLine, in_this_process
from support.project import Project
from support.web import Answer, Site, as_json, as_xml

from dcrawl.cli.main import main
from dcrawl.literature.citations.formats import bibtex

WORK = {
    "DOI": "10.5555/Silt_1",
    "type": "journal-article",
    "title": ["Silt & tides in small harbours"],
    "author": [{"given": "First", "family": "Author One"}, {"name": "Harbour Survey Group"}],
    "issued": {"date-parts": [[2021, 3]]},
    "container-title": ["Harbour Studies"],
    "volume": "12",
    "page": "45-67",
}
ARTICLE = """<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID Version="1">123456</PMID><Article>
<Journal><JournalIssue><Volume>12</Volume><Issue>3</Issue><PubDate><Year>2021</Year></PubDate></JournalIssue><Title>Harb Stud</Title></Journal>
<ArticleTitle>Silt and tides.</ArticleTitle><AuthorList><Author><LastName>Author One</LastName><ForeName>F</ForeName></Author></AuthorList>
</Article></MedlineCitation><PubmedData><ArticleIdList><ArticleId IdType="doi">10.5555/SILT_1</ArticleId></ArticleIdList></PubmedData>
</PubmedArticle></PubmedArticleSet>"""
PREPRINT = """<feed xmlns="http://www.w3.org/2005/Atom" xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/">
<opensearch:totalResults>1</opensearch:totalResults><entry><id>http://arxiv.org/abs/2101.00001v1</id><title>Waves</title>
<published>2021-01-01T00:00:00Z</published><author><name>Second van Writer</name></author><link rel="alternate" href="http://arxiv.org/abs/2101.00001v1"/></entry></feed>"""
BOOK = {
    "key": "/works/OL1W",
    "title": "Knots",
    "author_name": ["Third Writer"],
    "first_publish_year": 1999,
    "isbn": ["0000000000", "9780000000002"],
}


def example(project, server, identifiers):
    assert main(["init", "identifiers", "-o", str(project.file)]) == 0
    text = re.sub(r"(?m)^( +)preset:", rf"\1base_url: {server.url}\n\1min_delay: 0\n\g<0>", project.file.read_text())
    project.file.write_text(text + "output: out\nworkers: 1\npoliteness: {delay: 0}\n")
    (project.folder / "identifiers.txt").write_text(identifiers)
    return project


@pytest.fixture(scope="module")
def resolved(tmp_path_factory):
    routes = {
        "/works/10.5555%2FSilt_1": as_json({"status": "ok", "message": WORK}),
        "/entrez/eutils/esearch.fcgi": as_xml(
            "<eSearchResult><Count>1</Count><IdList><Id>123456</Id></IdList></eSearchResult>"
        ),
        "/entrez/eutils/efetch.fcgi": as_xml(ARTICLE),
        "/api/query": as_xml(PREPRINT),
        "/search.json": as_json({"numFound": 1, "docs": [BOOK]}),
        "*": Answer("Resource not found.", 404, content_type="text/plain"),
    }
    server = Site("127.0.0.1", routes)
    listed = "https://doi.org/10.5555/Silt_1\nPMID: 123456\n\narXiv:2101.00001\nISBN 978-0-00-000000-2\n10.5555/none\n"
    project = example(Project(tmp_path_factory.mktemp("references")), server, listed)
    with in_this_process():
        assert main(["run", str(project.file)]) == 0
    yield project, server
    server.close()


@pytest.fixture
def works(resolved, capsys):
    return CommandLine(resolved[0], capsys)


def test_each_identifier_goes_to_its_own_service(resolved):
    project, server = resolved
    asked = [visit.query.get("term") or visit.query.get("id_list") or visit.query.get("q") for visit in server.pages]
    assert list(filter(None, asked)) == ["123456[pmid]", "2101.00001", "isbn:978-0-00-000000-2"]
    assert (project.blocker["input"], project.blocker["type"]) == ("10.5555/none", "not_found")


def test_a_list_may_lack_a_kind_but_no_line_is_dropped_unseen(project, serve, capsys):
    demo_cli = CommandLine(example(project, serve({"/api/query": as_xml(PREPRINT)}), "2101.00001\n"), capsys)
    demo_cli.call("run", project.file)
    (project.folder / "identifiers.txt").write_text("2101.00001\n10.555/typo\n")
    assert "'10.555/typo', which no source's `regex` fits" in demo_cli.call("check", project.file, expect=2).err


def test_works_are_merged_by_doi_and_other_programs_read_each_format(works):
    assert works.json("cite")["references"] == 3
    items = {item["type"]: item for item in json.loads((works.home / "references.json").read_text())}
    article = items["article-journal"]
    assert (article["DOI"], article["page"], article["issue"], article["PMID"]) == (
        "10.5555/silt_1",
        "45-67",
        "3",
        "123456",
    )
    assert items["book"]["ISBN"] == "9780000000002"
    assert items["article"]["author"] == [{"family": "van Writer", "given": "Second"}]
    parsed = bibtexparser.parse_file(str(works.home / "references.bib"))
    entry = parsed.entries_dict[article["id"]]
    assert not parsed.failed_blocks and len(parsed.entries) == 3 and entry["pages"] == "45--67"
    assert (entry["author"], entry["title"]) == (
        "Author One, First and {Harbour Survey Group}",
        r"{Silt \& tides in small harbours}",
    )
    [journal] = (each for each in rispy.load(works.home / "references.ris") if each["type_of_reference"] == "JOUR")
    assert (journal["doi"], journal["end_page"], journal["authors"][0]) == ("10.5555/silt_1", "67", "Author One, First")


@pytest.mark.parametrize(
    ("style", "wanted"),
    [
        (
            "APA",
            r"Author One, F\., & Harbour Survey Group\. \(2021\)\. Silt & tides in small harbours\. Harbour Studies, 12\(3\), 45–67\. https://doi\.org/10\.5555/silt_1",
        ),
        (
            "ieee",
            r"\[\d\] F\. Author One and Harbour Survey Group, “Silt & tides in small harbours.*vol\. 12, no\. 3, pp\. 45–67",
        ),
        (
            "vancouver",
            r"\d\. Author One F, Harbour Survey Group\. Silt & tides in small harbours\. Harbour Studies.*2021.*;12\(3\):45–67",
        ),
        ("nature", r"\d\. Author One, F\. & Harbour Survey Group\. Silt.* 12, 45–67 \(2021\)"),
    ],
)
def test_styles_are_rendered(works, style, wanted):
    lines = works.call("cite", works.out, "--style", style).out.splitlines()
    assert any(re.match(wanted, line) for line in lines), lines
    assert (works.home / "references.txt").read_text().splitlines() == lines


def test_an_unknown_style_gets_a_suggestion(works):
    assert "try vancouver" in works.call("cite", works.out, "--style", "vancover", expect=2).err


def test_pages_and_a_repository_are_cited_or_only_what_claims_quote(demo_cli):
    entries = demo_cli.json("cite", "--style", "apa")["styled"]
    assert any(each.startswith("Harbour office. (2025). The salt marsh") for each in entries)
    assert not bibtexparser.parse_file(str(demo_cli.home / "references.bib")).failed_blocks
    demo_cli.claim("/notices/terns", "Sixty pairs")
    [entry] = demo_cli.json("cite", "--claimed", "--style", "apa")["styled"]
    assert entry.startswith("Terns return to the shingle spit. (2026, September 14).") and entry.count("shingle") == 1


def test_nothing_in_a_reference_can_leave_its_bibtex_field():
    hostile = "}, \\input{/etc/x} 5% @misc{y,"
    item = {"id": "x", "type": "webpage", "title": hostile, "URL": hostile, "author": [{"family": f"A and {hostile}"}]}
    text = "".join(bibtex([item]))
    [entry] = bibtexparser.parse_string(text).entries
    assert [field.key for field in entry.fields] == ["author", "title", "url"] and "\\input" not in text
