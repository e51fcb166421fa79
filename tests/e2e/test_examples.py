"""Every example job, moved to a stand-in on loopback."""

import json
import re
from datetime import UTC, date, datetime, timedelta

import openpyxl
from support.documents import unmapped
from support.pages import page
from support.project import preset
from support.services import oai_list, oai_record, repository, rss
from support.web import Answer, as_json, as_xml

from dcrawl.api.drafting import EXAMPLES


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


def test_the_database_example(serve, project, sqlite_file):
    sqlite_file.query("ALTER TABLE boats ADD price DEFAULT 9.5")
    run_example(project, "database", serve({}))
    assert project.by_key("boats")["1"]["price"] == 9.5


def test_the_files_example(serve, project):
    (project.folder / "papers").mkdir()
    (project.folder / "papers/a.pdf").write_bytes(unmapped())
    run_example(project, "files", serve({}))
    assert project.by_path("documents", "media_type") == {"file:papers/a.pdf": "application/pdf"}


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
