"""Every preset and example job, moved to a stand-in on loopback."""

import json
import re
from datetime import UTC, date, datetime, timedelta

import openpyxl
import pytest
import yaml
from support.pages import page
from support.project import public_data
from support.services import oai_list, oai_record, repository, rss
from support.web import Answer, as_json, as_xml, in_turn

from dcrawl.cli.jobs import EXAMPLES
from dcrawl.job.loading import load_job
from dcrawl.job.presets import built_in

SCHOLARLY = ["doi", "title", "authors", "year", "venue", "abstract", "link"]


def preset(name, server, **keys):
    return {"kind": "api", "preset": name, "base_url": server.url, "min_delay": 0, **keys}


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


@pytest.mark.parametrize("name", built_in())
def test_a_preset_describes_itself_and_scholarly_ones_share_their_columns(name):
    keys = yaml.safe_load(built_in()[name].read_text())
    assert keys["about"].keys() >= {"title", "use", "limit", "checked"} and keys["min_delay"] > 0
    assert "terms" in keys or "localhost" in keys["url"], "each server of a program has its own terms"
    if name in ("openalex", "crossref", "datacite", "pubmed", "arxiv", "semanticscholar", "core", "unpaywall"):
        assert list(keys["fields"])[:7] == SCHOLARLY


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


def run_example(project, name, server, expect=0):
    assert name in EXAMPLES
    project.file.unlink(missing_ok=True)
    project.dcrawl("init", name)
    text = project.file.read_text().replace("http://localhost:8000", server.url)
    text = re.sub(r"(?m)^( +)preset:", rf"\1base_url: {server.url}\n\1min_delay: 0\n\g<0>", text)
    project.file.write_text(text + "output: out\npoliteness: {delay: 0}\ncheckpoint: {items: 5000}\n")
    assert "is valid" in project.dcrawl("check", project.file).stdout
    project.run(expect=expect)


def test_the_api_example(serve, project):
    record = {"id": 1, "title": "Oar", "price": {"amount": 9.5}, "updated_at": "2026-01-02T00:00:00Z"}
    run_example(project, "api", serve({"/api/items": as_json({"count": 1, "next": None, "results": [record]})}))
    assert project.by_key("items")["1"]["price"] == 9.5


def test_the_feed_example(serve, project):
    run_example(project, "feed", serve({"/feed.xml": rss({"link": "/a"}), "/a": page("A")}))
    assert project.by_path("documents", "title") == {"/a": "A"} and len(project.keys("news")) == 1


def test_the_repository_example(serve, project):
    file = Answer("A thesis", content_type="text/plain")
    server = serve({"/handle/1": page("Landing", "/1.pdf", "/about"), "/1.pdf": file, "/2.pdf": file})
    identifiers = "".join(
        f"<dc:identifier>{each}</dc:identifier>"
        for each in ("123456789/1", server.url + "/handle/1", server.url + "/2.pdf")
    )
    server.routes["/oai"] = repository(oai_list([oai_record("a", more=identifiers)]))
    run_example(project, "repository", server)
    assert sorted(project.by_path("documents")) == ["/1.pdf", "/2.pdf", "/handle/1"] and project.keys("records") == [
        "a"
    ]


def test_the_journals_example(serve, project):
    book = openpyxl.Workbook()
    for row in (["Our journals"], ["Title", "issn"], ["A", "0028-0836"], ["B", "1476-468X"]):
        book.active.append(row)
    book.save(project.folder / "journals.xlsx")
    server = serve(
        {
            "/works": lambda visit: as_json(
                {"message": {"total-results": 1, "items": [{"DOI": "10.1/" + visit.query["filter"][5:14]}]}}
            )
        }
    )
    run_example(project, "journals", server)
    project.run()
    assert {key: row["input"] for key, row in project.by_key("works").items()} == {
        "10.1/0028-0836": "0028-0836",
        "10.1/1476-468x": "1476-468X",
    }
    began = datetime.fromisoformat(project.run_json["started_at"]).date()
    days = [date.fromisoformat(visit.query["filter"][-10:]) for visit in server.pages]
    assert (
        days[:2] == [date(2020, 1, 1)] * 2 and all(1 <= (began - day).days <= 2 for day in days[2:]) and len(days) == 4
    )


def test_the_dois_example(serve, project):
    (project.folder / "dois.txt").write_text("https://doi.org/10.1/a\r\n\r\ndoi:10.1/b \r\n10.1/unknown\r\n10.1/a\r\n")
    server = serve(
        {
            "/v2/10.1%2Fb": as_json({"doi": "10.1/b", "is_oa": False}),
            "/a.pdf": Answer("A paper", content_type="text/plain"),
        }
    )
    server.routes["/v2/10.1%2Fa"] = as_json(
        {"doi": "10.1/a", "is_oa": True, "best_oa_location": {"url_for_pdf": server.url + "/a.pdf"}}
    )
    project.env["EMAIL"] = "a@example.org"
    run_example(project, "dois", server)
    assert {key: row["is_open"] for key, row in project.by_key("access").items()} == {"10.1/a": True, "10.1/b": False}
    assert (project.blocker["input"], project.blocker["type"]) == ("10.1/unknown", "not_found") and list(
        project.by_path("documents")
    ) == ["/a.pdf"]


def pubmed(entered):
    """`entered` has each id's day."""

    def search(visit):
        first, last = (visit.query[name].replace("/", "-") for name in ("mindate", "maxdate"))
        found, start = [pmid for pmid, day in entered.items() if first <= day <= last], int(visit.query["retstart"])
        if start > 9998:
            return as_xml("<eSearchResult><ERROR>retstart cannot be larger than 9998</ERROR></eSearchResult>")
        ids = "".join(f"<Id>{pmid}</Id>" for pmid in found[:9999][start : start + int(visit.query["retmax"])])
        return as_xml(f"<eSearchResult><Count>{len(found)}</Count><IdList>{ids}</IdList></eSearchResult>")

    def fetch(visit):
        articles = (
            f"<PubmedArticle><MedlineCitation><PMID>{pmid}</PMID></MedlineCitation></PubmedArticle>"
            for pmid in visit.query["id"].split(",")
        )
        return as_xml(f"<PubmedArticleSet>{''.join(articles)}</PubmedArticleSet>")

    return {"/entrez/eutils/esearch.fcgi": search, "/entrez/eutils/efetch.fcgi": fetch}


def test_the_pubmed_example_gets_past_the_cap_and_then_asks_only_for_new_entries(serve, project):
    entered = {str(n): str(date(2020, 1, 1) + timedelta(days=n % 900)) for n in range(10_500)}
    server = serve(pubmed(entered))
    run_example(project, "pubmed", server)
    assert project.keys("articles") == sorted(entered)
    entered["new"] = str(datetime.now(UTC).date())
    server.visits.clear()
    project.run()
    assert project.run_json["counts"]["records"] == 1 and len(server.pages) == 2


def test_a_day_past_the_cap_is_truncated_and_the_other_days_are_still_read(serve, project):
    entered = {str(n): day for n, day in enumerate(["2020-01-01"] * 2 + ["2020-01-02"] * 7 + ["2020-01-03"] * 3)}
    server = serve(pubmed(entered))
    project.write(preset("pubmed", server, params={"term": "x", "retmax": 2}, split={"at": 4})).run(expect=3)
    assert (
        set(entered) - set(project.keys()) == {"6", "7", "8"} and "4 of the 7 promised" in project.blocker["evidence"]
    )


def test_the_graphql_example(serve, project):
    def endpoint(visit):
        variables = json.loads(visit.body).get("variables", {})
        if visit.headers["authorization"] != "Bearer s3cret-token":
            return as_json({"errors": ["Who are you?"]})
        if "id" in variables:
            return as_json({"data": {"project": {"id": variables["id"], "stars": len(variables["id"])}}})
        name = variables.get("after", "a") + '"'
        listing = {
            "totalCount": 2,
            "nodes": [{"id": name}],
            "pageInfo": {"endCursor": name, "hasNextPage": len(name) < 3},
        }
        return as_json({"data": {"projects": listing}})

    project.env["API_TOKEN"] = "s3cret-token"
    run_example(project, "graphql", serve({"/graphql": endpoint}))
    assert {key: row["stars"] for key, row in project.by_key("details").items()} == {'a"': 2, 'a""': 3}
