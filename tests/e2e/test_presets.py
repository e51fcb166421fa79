"""Every preset, moved to a stand-in on loopback."""

import json
import re
from datetime import datetime

from support.project import preset, public_data
from support.web import Answer, as_json, in_turn

from dcrawl.job.loading import load_job


def recorded(name, status=200):
    return Answer((public_data("replies") / name).read_bytes(), status, content_type=None)


def test_recorded_records_fill_the_scholarly_columns(serve, project):
    works = json.loads(recorded("crossref/cursor-page-1.json").body)["message"]
    servers = {
        "openalex": serve({"/works": recorded("openalex/works-list-only-page.json")}),
        "crossref": serve(
            {
                "/works": in_turn(
                    recorded("crossref/cursor-page-1.json"),
                    recorded("crossref/cursor-page-2.json"),
                    recorded("crossref/cursor-invalid-404.json", 404),
                )
            }
        ),
        "arxiv": serve({"/api/query": recorded("arxiv/single-entry.xml")}),
        "pubmed": serve(
            {
                "/entrez/eutils/esearch.fcgi": recorded("pubmed/esearch.xml"),
                "/entrez/eutils/efetch.fcgi": recorded("pubmed/efetch.xml"),
            }
        ),
        "unpaywall": serve({"/v2/10.1023%2Fa%3A1007154515475": recorded("unpaywall/doi.json")}),
    }
    own = {"arxiv": {"params": {"id_list": "1605.08386"}}, "pubmed": {"params": {"term": "x"}, "max_pages": 1}}
    own["unpaywall"] = {"params": {"email": "a@example.org"}, "each": ["10.1023/a:1007154515475"]}
    project.write(*(preset(name, server, **own.get(name, {})) for name, server in servers.items())).run(expect=3)
    first = [project.rows(f"records/s{number}")[0] for number in range(5)]
    assert [
        (
            row["doi"],
            row["title"][:22],
            row["authors"][0],
            row["year"],
            row["venue"],
            (row["abstract"] or "")[:21],
            row["link"],
        )
        for row in first
    ] == [
        (
            "10.1038/s42256-024-00832-8",
            "Augmenting large langu",
            "Andres M. Bran",
            2024,
            "Nature Machine Intelligence",
            "Abstract Large langua",
            "https://doi.org/10.1038/s42256-024-00832-8",
        ),
        (
            "10.4061/2010/505436",
            "Retroperitoneal Inflam",
            "Cathy S. Lim",
            2010,
            "Pathology Research International",
            "Well differentiated l",
            "https://doi.org/10.4061/2010/505436",
        ),
        (
            None,
            "Heat-bath random walks",
            "Caprice Stanley",
            2016,
            None,
            "Graphs on lattice poi",
            "https://arxiv.org/abs/1605.08386v1",
        ),
        (
            "10.1006/cryo.2001.2328",
            "Is cryopreservation a ",
            "A R Taddei",
            2001,
            "Cryobiology",
            "This study subdivides",
            "https://pubmed.ncbi.nlm.nih.gov/11748933/",
        ),
        (
            "10.1023/a:1007154515475",
            "An essential role of a",
            "Subrata Adak",
            2001,
            "Molecular and Cellular Biochemistry",
            "",
            "https://doi.org/10.1023/a:1007154515475",
        ),
    ]
    sources = project.run_json["sources"].values()
    assert [(source["outcome"], source["counts"]["records"], source["invalid_values"]) for source in sources] == [
        ("complete", 2, {}),
        ("partial", 10, {}),
        ("complete", 1, {}),
        ("partial", 2, {}),
        ("complete", 1, {}),
    ]
    assert [visit.query["cursor"] for visit in servers["crossref"].pages] == [
        "*",
        works["next-cursor"],
        works["next-cursor"],
    ]
    assert "Cursor specified but it is invalid" in project.blocker["evidence"]
    assert servers["pubmed"].pages[1].query["id"].split(",") == re.findall(
        r"<Id>(\d+)", recorded("pubmed/esearch.xml").body.decode()
    )
    claim = project.rows("ledger")[0]
    assert (claim["source_type"], claim["date_published"], claim["source_title"], claim["license_spdx"]) == (
        "paper",
        "2024",
        first[0]["title"],
        "CC0-1.0",
    )


def test_recorded_ends_and_errors_are_read_rightly(serve, project):
    query, term, ranked = (
        {"params": {"search_query": "x"}},
        {"params": {"term": "x"}},
        {"url": "/graph/v1/paper/search", "paginate": {"param": "offset", "path": "next"}},
    )
    cases = [
        ("arxiv/search-page-1.xml", 200, {**query, "max_pages": 1}, ("partial", 10, None)),
        ("arxiv/empty.xml", 200, query, ("complete", 0, None)),
        ("arxiv/error-400.xml", 400, query, ("failed", 0, "api_error")),
        ("arxiv/error-400.xml", 200, query, ("failed", 0, "api_error")),
        ("pubmed/esearch-empty.xml", 200, term, ("complete", 0, None)),
        ("pubmed/epost-error.xml", 200, term, ("failed", 0, "api_error")),
        ("crossref/unknown-doi-404.txt", 404, {}, ("failed", 0, "not_found")),
        ("openalex/unknown-doi-404.txt", 404, {}, ("failed", 0, "not_found")),
        ("openalex/work-selected-fields.json", 200, {}, ("complete", 1, None)),
        ("semanticscholar/bulk-last-page.json", 200, {}, ("complete", 674, None)),
        ("semanticscholar/search-last-page.json", 200, ranked, ("complete", 89, None)),
        ("semanticscholar/search-empty.json", 200, ranked, ("complete", 0, None)),
        ("semanticscholar/bad-field-400.json", 400, {}, ("failed", 0, "api_error")),
    ]
    project.write(
        *(
            preset(name.partition("/")[0], serve({"*": recorded(name, status)}), **keys)
            for name, status, keys, _ in cases
        )
    ).run(expect=3)
    blockers = {row["source"]: row for row in project.rows("blockers")}
    sources = project.run_json["sources"].items()
    assert [
        (source["outcome"], source["counts"]["records"], blockers.get(name, {}).get("type")) for name, source in sources
    ] == [case[3] for case in cases]
    assert (
        "incorrect id format for abc" in blockers["s2"]["evidence"] and "Invalid db name" in blockers["s5"]["evidence"]
    )


def test_presets_that_have_no_recording_page_as_their_documentation_says(serve, project):
    """Each case: the preset, its keys, its pages, what the second request must hold, and some of the first row."""
    at = "2026-01-02T03:04:05Z"
    moment = datetime.fromisoformat(at)

    def dois(name, following):
        attributes = {
            "titles": [{"title": name}],
            "creators": [{"name": "Lab"}],
            "publicationYear": 2020,
            "publisher": "Press",
        }
        return {"data": [{"id": f"10.1/{name}", "attributes": attributes}], "meta": {"total": 2}, "links": following}

    def post(name):
        return {
            "post": {"id": name, "uri": name, "name": name, "published": at, "record": {"text": name, "createdAt": at}}
        }

    def pages(make):
        return [make("A"), make("B")]

    cases = [
        (
            "datacite",
            {},
            [dois("A", {"next": "http://localhost/dois?page%5Bcursor%5D=M%2B1"}), dois("B", {})],
            {"page[cursor]": "M+1", "page[size]": "500"},
            {"doi": "10.1/a", "authors": ["Lab"], "venue": "Press", "year": 2020},
        ),
        (
            "core",
            {"params": {"q": "x"}},
            pages(lambda name: {"totalHits": 2, "results": [{"id": name, "title": name, "yearPublished": 2020}]}),
            {"offset": "1"},
            {"title": "A", "year": 2020},
        ),
        (
            "openlibrary",
            {},
            pages(lambda name: {"numFound": 2, "docs": [{"key": f"/works/{name}", "author_name": ["Lab"]}]}),
            {"offset": "1"},
            {"link": "https://openlibrary.org/works/A"},
        ),
        (
            "ckan",
            {},
            pages(
                lambda name: {
                    "success": True,
                    "result": {"count": 2, "results": [{"id": name, "resources": [{"url": "u"}]}]},
                }
            ),
            {"start": "1"},
            {"files": ["u"]},
        ),
        (
            "hackernews",
            {},
            [
                {
                    "nbHits": 2,
                    "nbPages": 2,
                    "page": n,
                    "hits": [{"objectID": name, "created_at": at, "story_text": "<p>Hi"}],
                }
                for n, name in enumerate("AB")
            ],
            {"page": "1"},
            {"published": moment, "text": "Hi"},
        ),
        (
            "mastodon",
            {},
            [
                as_json([{"id": "A", "content": "<p>Hi</p>", "created_at": at}], Link='<?max_id=A>; rel="next"'),
                [{"id": "B"}],
            ],
            {"max_id": "A"},
            {"text": "Hi", "published": moment},
        ),
        (
            "bluesky",
            {"params": {"actor": "x"}},
            [{"feed": [post("A")], "cursor": "c"}, {"feed": [post("B")]}],
            {"cursor": "c"},
            {"text": "A", "published": moment},
        ),
        (
            "lemmy",
            {},
            [
                as_json({"error": "rate_limit_error"}, 400),
                {"posts": [post("A"), post("B")], "next_page": "P"},
                {"posts": []},
            ],
            {"sort": "New"},
            {"title": "A"},
        ),
        (
            "searxng",
            {"params": {"q": "x"}},
            pages(
                lambda name: {"results": [{"url": name, "content": "Hi"}], "unresponsive_engines": [["e", "timeout"]]}
            ),
            {"pageno": "2", "format": "json"},
            {"link": "A", "snippet": "Hi"},
        ),
        (
            "wikidata",
            {"params": {"query": "x"}, "fields": {"label": "l.value"}},
            [{"results": {"bindings": pages(lambda name: {"l": {"value": name}})}}],
            {"query": "x"},
            {"label": "A"},
        ),
        (
            "tavily",
            {"body": {"query": "x"}},
            [{"results": pages(lambda name: {"url": name, "title": "Hi"})}],
            {},
            {"title": "Hi"},
        ),
    ]
    servers = [
        serve({"*": in_turn(*(each if isinstance(each, Answer) else as_json(each) for each in case[2]))})
        for case in cases
    ]
    project.env["TAVILY_API_KEY"] = "tvly-test"
    project.write(*(preset(case[0], server, **case[1]) for case, server in zip(cases, servers, strict=True))).run()
    for number, ((name, _, _, asked, values), server) in enumerate(zip(cases, servers, strict=True)):
        rows = project.rows(f"records/s{number}")
        assert (
            len(rows) == 2 and values.items() <= rows[0].items() and asked.items() <= server.pages[:2][-1].query.items()
        ), name
    assert not any(source["warnings"] for source in project.run_json["sources"].values())
    assert servers[-1].pages[0].headers["authorization"] == "Bearer tvly-test"
    assert json.loads(servers[-1].pages[0].body) == {"query": "x", "max_results": 20}


def test_a_preset_of_ones_own_is_a_file_whose_maps_merge(project):
    (project.folder / "own.yaml").write_text(
        "url: http://localhost/v1/a\nparams: {size: 5, key: '${UNSET}', old: 1}\nfields: {a: a, b: b}"
    )
    own = {
        "preset": "own.yaml",
        "base_url": "localhost:81/mirror",
        "params": {"key": "k", "old": None},
        "fields": {"b": None, "c": "c"},
    }
    [source] = load_job(project.write(own).file).sources
    assert (source.url, source.params) == ("http://localhost:81/mirror/v1/a", {"size": "5", "key": "k", "old": None})
    assert [column.name for column in source.columns] == ["a", "c"]
