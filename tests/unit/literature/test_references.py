"""What is cited of each service's records, and of several together."""

import json

import bibtexparser
import pytest
from support.literature import imported
from support.project import preset, public_data
from support.web import Answer, as_json

from dcrawl.literature.citations.formats import bibtex, ris
from dcrawl.literature.citations.styles import style_file, styled
from dcrawl.literature.references.csl import csl_of
from dcrawl.literature.references.merging import merged
from dcrawl.literature.references.names import name_of
from dcrawl.literature.references.services import service_reference
from dcrawl.literature.works.members import Holdings
from dcrawl.literature.works.model import Arrival, WorkMember
from dcrawl.literature.works.reading import works_of


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("De Luca, F.", {"family": "De Luca", "given": "F."}),
        ("Franca De Luca", {"family": "De Luca", "given": "Franca"}),
        ("De Luca FA", {"family": "De Luca", "given": "F A"}),
        ("Given M. Family Jr.", {"family": "Family", "given": "Given M.", "suffix": "Jr."}),
        ("Family, J. W., 2nd", {"family": "Family", "given": "J. W.", "suffix": "2nd"}),
        ("Center, David", {"family": "Center", "given": "David"}),
        ("J. D. GRAY", {"family": "GRAY", "given": "J. D."}),
        ("Ministry of Ports, Ships and Tides", {"literal": "Ministry of Ports, Ships and Tides"}),
        ("TERN Investigators", {"literal": "TERN Investigators"}),
    ],
)
def test_a_name_that_comes_whole_is_split(written, name):
    assert name_of(written).csl() == name


CROSSREF = {
    "DOI": "10.5555/a",
    "type": "journal-article",
    "title": ["Silt &amp; <i>Zostera</i>"],
    "subtitle": ["is dredging appropriate?"],
    "author": [{"family": "Di Marco Rossi", "given": "Anna"}, {"family": "King", "given": "Bo", "suffix": "Jr."}, {"name": "Terns, Gulls and Us"}],
    "published-print": {"date-parts": [[2021, 3]]},
    "container-title": ["Harbours &amp; Tides"],
    "volume": "12",
    "page": "244",
}  # fmt: skip
OPENALEX = {
    "id": "https://openalex.org/W1",
    "doi": "https://doi.org/10.5555/a",
    "ids": {"pmid": "https://pubmed.ncbi.nlm.nih.gov/7"},
    "authorships": [{"raw_author_name": name} for name in ("Anna Di Marco Rossi", "Bo King", "Terns Gulls")],
    "biblio": {"volume": "12", "issue": "3", "first_page": "244", "last_page": "55"},
}


def test_each_field_comes_from_the_source_that_has_it_best_and_every_format_keeps_it():
    sources = [
        service_reference({"title": "SILT AND ZOSTERA", "year": 2020}, OPENALEX),
        service_reference({}, CROSSREF),
    ]
    assert merged(sources) == merged(sources[::-1])
    item = {"id": "x", **csl_of(merged(sources))}
    assert styled([item], style_file("apa")) == [
        "Di Marco Rossi, A., King, B., Jr., & Terns, Gulls and Us. (2021). Silt & Zostera: is dredging appropriate? "
        "Harbours & Tides, 12(3), 244–255. https://doi.org/10.5555/a"
    ]
    for text in ("".join(bibtex([item])), "".join(ris([item]))):
        again = imported(text)[0]["x"]
        assert again["authors"] == ["Di Marco Rossi, Anna", "King, Bo, Jr.", "Terns, Gulls and Us"]
        assert (again["title"], again["pages"]) == ("Silt & Zostera: is dredging appropriate?", "244-255")


@pytest.mark.parametrize(
    "records",
    [
        [CROSSREF | {"updated-by": [{"type": "retraction", "DOI": "10.5555/n"}]}],
        [CROSSREF | {"updated-by": [{"type": "correction"}, {"type": "Retraction"}]}],
        [CROSSREF | {"title": ["RETRACTED: Silt"]}],
        [CROSSREF | {"title": ["Silt.[Retraction in Harbours. 2022;13:1; PMID: 8]"]}],
        [OPENALEX, {"MedlineCitation": {"PMID": "7", "CommentsCorrectionsList": {"CommentsCorrections": {"@RefType": "RetractedandRepublishedIn"}}}}],
        [CROSSREF, OPENALEX | {"is_retracted": True}],
        [CROSSREF, {"DOI": "10.5555/n", "title": ["Retraction"], "update-to": [{"type": "retraction", "DOI": "10.5555/A"}]}],
        [OPENALEX, {"MedlineCitation": {"PMID": "8", "CommentsCorrectionsList": {"CommentsCorrections": {"@RefType": "RetractionOf", "PMID": "7"}}}}],
    ],
)  # fmt: skip
def test_a_retraction_is_known_from_any_member_or_from_its_notice(records):
    references = (service_reference({}, data) for data in records)
    members = [WorkMember(Arrival("1", False, f"m{n}"), "s", "", [""], "", each) for n, each in enumerate(references)]
    assert [work.identifiers["doi"] for work in works_of(Holdings(members), {}) if work.is_retracted] == ["10.5555/a"]


def test_an_old_volume_has_the_year_of_its_print_and_not_that_of_its_scan():
    scanned = service_reference({"year": 2009}, CROSSREF | {"published-print": None})
    assert merged([scanned, service_reference({"year": 1978, "volume": "12"}, {})]).year == 1978
    assert merged([scanned, service_reference({"year": 2008}, {})]).year == 2009


def test_recorded_replies_are_cited_rightly(serve, project):
    def recorded(name):
        return Answer((public_data("replies") / name).read_bytes(), content_type=None)

    pages = [json.loads(recorded(f"crossref/cursor-page-{n}.json").body)["message"]["items"] for n in (1, 2)]
    crossref = as_json({"message": {"items": pages[0] + pages[1], "total-results": 10}})
    pubmed = {f"/entrez/eutils/{name}.fcgi": recorded(f"pubmed/{name}.xml") for name in ("esearch", "efetch")}
    project.write(
        preset("crossref", serve({"/works": crossref})),
        preset("openalex", serve({"/works": recorded("openalex/works-list-only-page.json")})),
        preset(
            "arxiv",
            serve({"/api/query": recorded("arxiv/search-page-1.xml")}),
            params={"search_query": "x"},
            max_pages=1,
        ),
        preset("pubmed", serve(pubmed), params={"term": "x"}, max_pages=1),
    ).run(expect=None)
    entries = project.ask("cite", "--style", "apa")["styled"]
    for wanted in (
        "Langford, N. J. (2002). Aspirin and Reye's syndrome: is the response appropriate? Journal of Clinical",
        "of Diplodus puntazzo (Cetti). Cryobiology, 42(4), 244–255. https://doi.org/10.1006/cryo.2001.2328",
        "for Microbial Spoilage Management. Journal of Food",
        "Nature Machine Intelligence, 6(5), 525–535.",
        "chemistry tools (arXiv:2304.05376). arXiv.",
    ):
        assert sum(wanted in entry for entry in entries) == 1, wanted
    assert len(entries) == 23 and not any("&amp;" in entry or "?." in entry for entry in entries)
    library = bibtexparser.parse_file(str(project.folder / "out-report/references.bib"))
    assert not library.failed_blocks and sum("eprint" in entry for entry in library.entries) == 11
