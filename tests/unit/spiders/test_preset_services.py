"""The presets against stand-ins that behave as their services are known to."""

import pytest
from support.project import api, preset
from support.web import Answer, after, as_json, as_xml, in_turn, text_file

from dcrawl.protocols import known_hosts

ABS = "http://arxiv.org/abs/"


def papers(*ids):
    entries = "".join(f"<entry><id>{ABS}{name}</id><title>On {name}</title></entry>" for name in ids)
    return as_xml(
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/">'
        f"<opensearch:totalResults>{len(ids)}</opensearch:totalResults>{entries}</feed>"
    )


def arxiv(server, **keys):
    return preset("arxiv", server, params={"search_query": "x"}, **keys)


def history(project):
    return sorted((row["key"].removeprefix(ABS), row["version"], row["change"]) for row in project.rows("records/s0"))


def warnings(project):
    return " ".join(project.run_json["sources"]["s0"]["warnings"])


def test_a_revised_paper_is_a_change(serve, project):
    server = serve({"*": in_turn(papers("2101.1v1", "solv-int/9901v9"), papers("2101.1v1", "solv-int/9901v10"))})
    project.write(arxiv(server, children={"titles": {"records": "title"}})).run()
    project.run()
    assert history(project) == [("2101.1", 1, "new"), ("solv-int/9901", 1, "new"), ("solv-int/9901", 2, "changed")]


def test_a_folder_whose_keys_have_versions_goes_on_with_them(serve, project):
    before = [papers("1.1v1", "1.11v1", "1.2v1", "1.3v1"), papers("1.1v1", "1.11v1", "1.2v2", "1.3v1")]
    server = serve({"*": in_turn(*before, papers("1.1v2", "1.11v1", "1.2v3", "1.4v1"))})
    project.write(arxiv(server, key_suffix=None)).run()
    project.run()
    kept = history(project)
    project.write(arxiv(server)).run()
    project.run()
    assert sorted(set(history(project)) - set(kept)) == [
        ("1.1v1", 2, "changed"),
        ("1.2v2", 2, "changed"),
        ("1.3v1", 2, "deleted"),
        ("1.4", 1, "new"),
    ]
    project.verify()


def test_versions_that_a_job_names_stay_apart(serve, project):
    server = serve({"*": papers("1.1v1", "1.1v2")})
    project.write(preset("arxiv", server, params={"id_list": "1.1v1,1.1v2"})).run()
    assert history(project) == [("1.1v1", 1, "new"), ("1.1v2", 1, "new")]


def test_arxivs_empty_406_pauses_the_host_and_is_asked_again(serve, project):
    server = serve({"*": in_turn(Answer(status=406), Answer(status=406), papers("1.1v1"))})
    project.write(arxiv(server), arxiv(serve({"*": Answer(status=406)}))).run(expect=3)
    assert history(project) == [("1.1", 1, "new")] and project.blocker["type"] == "rate_limited"
    assert (project.last_run / "diagnostics.jsonl").read_text().count(f'"{server.host}"') == 2


def pubmed(serve, search_faults=(), fetch_faults=()):
    """Six records, two on a page. Each fault is served once, from the second page on."""
    faults = [in_turn(None, *own, None) for own in (search_faults, fetch_faults)]

    def search(visit):
        ids = "".join(f"<Id>{int(visit.query['retstart']) + n}</Id>" for n in (1, 2))
        return faults[0](visit) or as_xml(f"<eSearchResult><Count>6</Count><IdList>{ids}</IdList></eSearchResult>")

    def fetch(visit):
        found = (f"<PubmedArticle><M><PMID>{n}</PMID></M></PubmedArticle>" for n in visit.query["id"].split(","))
        return faults[1](visit) or as_xml(f"<PubmedArticleSet>{''.join(found)}</PubmedArticleSet>")

    return serve({"/entrez/eutils/esearch.fcgi": search, "/entrez/eutils/efetch.fcgi": fetch})


def ncbi_error(message, status=200):
    return as_xml(f"<result><ERROR>{message}</ERROR></result>", status)


def test_pubmeds_passing_faults_are_asked_again_and_both_requests_name_the_user(serve, project):
    server = pubmed(
        serve,
        [ncbi_error("Search Backend failed: Unable to open connection"), Answer("Bad Request", 400)],
        [ncbi_error("Error: External viewer error: Empty Response"), ncbi_error("proxy_stream(): 502", 400)],
    )
    project.write(preset("pubmed", server, params={"term": "x", "email": "a@example.org"})).run()
    assert project.keys() == list("123456") and {visit.query["email"] for visit in server.pages} == {"a@example.org"}


@pytest.mark.parametrize("fault", [ncbi_error("Invalid db name"), as_json({"error": "API key invalid"}, 400)])
def test_pubmeds_lasting_faults_are_not(serve, project, fault):
    server = pubmed(serve, [fault])
    project.write(preset("pubmed", server, params={"term": "x"})).run(expect=3)
    assert (project.blocker["type"], project.blocker["attempts"]) == ("api_error", 1)


def test_a_folder_from_before_a_parameter_was_inherited_can_be_replayed(serve, project):
    source = preset("pubmed", pubmed(serve), params={"term": "x", "email": "a@example.org"})
    project.write({**source, "then": {"inherit": []}}).run()
    project.write(source).dcrawl("replay", project.file, "-o", "again")
    project.out = project.folder / "again"
    assert project.keys() == list("123456")
    project.verify()


@pytest.mark.parametrize(("pages", "outcome"), [(2, "complete"), (0, "failed")])
def test_searxng_with_a_suspended_engine_ends_at_an_empty_page_unless_that_is_the_first(serve, project, pages, outcome):
    def search(visit):
        if not visit.headers.get("accept-language"):
            return text_file("Too Many Requests", 429)
        results = [{"url": visit.query["pageno"]}] if int(visit.query["pageno"]) <= pages else []
        return as_json({"results": results, "unresponsive_engines": [["brave", "Suspended: too many requests"]]})

    project.write(preset("searxng", serve({"/search": search}), params={"q": "x"})).run(expect=None)
    assert (len(project.keys()), project.run_json["outcome"]) == (pages, outcome)
    assert "Suspended" in (warnings(project) if pages else project.blocker["evidence"])


def datacite(count):
    def dois(visit):
        size, cursor = int(visit.query["page[size]"]), visit.query.get("page[cursor]")
        start = int(cursor) - 1 if cursor else min((int(visit.query["page[number]"]) - 1) * size, 10_000 - size)
        ids = range(count)[:: -1 if not cursor and visit.query.get("sort") == "-created" else 1][start : start + size]
        links = {"next": f"/dois?page[cursor]={start + size + 1}"} if start + size < count else {}
        return as_json({"data": [{"id": str(n)} for n in ids], "meta": {"total": count}, "links": links})

    return dois


def test_datacite_is_paged_by_number_when_it_is_to_be_sorted(serve, project):
    server = serve({"/dois": datacite(10_001)})
    newest = preset("datacite", server, params={"sort": "-created", "page[size]": 2}, max_records=3)
    too_many = preset("datacite", server, url="/dois?sort=-created", params={"page[size]": 5000}, max_pages=9)
    project.write(newest, too_many).run(expect=3)
    assert project.keys() == ["10000", "9998", "9999"]
    assert project.blocker["source"] == "s1" and "at most 10,000 records" in project.blocker["evidence"]


@pytest.mark.parametrize("keys", [{}, {"max_pages": None}, {"max_pages": 9, "paginate": {"type": "cursor"}}])
def test_a_sorted_datacite_job_that_wants_everything_keeps_the_cursor_which_has_no_cap(serve, project, keys):
    server = serve({"/dois": datacite(3)})
    project.write(preset("datacite", server, params={"sort": "-created", "page[size]": 2}, **keys)).run()
    assert [visit.query["page[cursor]"] for visit in server.pages] == ["1", "3"]


def works(dois, total, **more):
    return as_json({"status": "ok", "message": {"items": [{"DOI": n} for n in dois], "total-results": total, **more}})


def test_crossref_is_paged_by_offset_for_the_sorts_that_its_cursor_refuses(serve, project):
    def listing(visit):
        if "cursor" not in visit.query:
            return works("abc"[int(visit.query["offset"]) :][:2], 3)
        refusal = {"status": "failed", "message": [{"type": "sort-criteria-incompatible-with-cursor"}]}
        return works("z", 1) if visit.query["sort"] == "score" else as_json(refusal, 400)

    server = serve({"/works": listing})
    project.write(*(preset("crossref", server, params={"sort": by}) for by in ("published", "issued", "score"))).run()
    assert [project.keys(f"s{n}") for n in range(3)] == [list("abc"), list("abc"), ["z"]]


@pytest.mark.parametrize(("total", "outcome"), [(5, "complete"), (4, "partial")])
def test_a_total_that_moves_excuses_only_so_many_records_and_deletes_none(serve, project, total, outcome):
    last = "cd" if total == 5 else "c"
    pages = {"*": works("ab", 4, **{"next-cursor": "2"}), "2": works(last, total, **{"next-cursor": "3"})}
    server = serve({"/works": works("abcde", 5)})
    project.write(preset("crossref", server)).run()
    server.routes["/works"] = lambda visit: pages.get(visit.query["cursor"]) or works("", total)
    project.run(expect=None)
    assert project.run_json["outcome"] == outcome and {change for *_, change in history(project)} == {"new"}
    assert ("total moved" in warnings(project)) == (total == 5)


@pytest.mark.parametrize("status", [432, 433])
def test_tavilys_spent_quota_leaves_the_other_inputs_for_the_next_run(serve, project, status):
    credits = [1]

    def search(visit):
        if not credits:
            return as_json({"detail": {"error": "This request exceeds your plan's limit."}}, status)
        return credits.pop() and as_json({"results": [{"url": visit.body.decode()}]})

    server = serve({"/search": search})
    project.env["TAVILY_API_KEY"] = "tvly-test"
    source = preset("tavily", server, body={"query": "{{value}}"}, each=list("abcdef"), max_connections=1)
    said = project.write(source).run(expect=3)
    assert len(server.pages) <= 3 and "exceeds your plan" in said.stdout + said.stderr
    credits += [1] * 9
    project.run()
    assert len(project.keys()) == 6 and project.rows("blockers") == []


TRACE = "SPARQL-QUERY: queryStr=SELECT\njava.util.concurrent.TimeoutException\n\tat java.util.concurrent.FutureTask.get"
CUT = '{"results": {"bindings": [' + '{"a": {"value": "1"}},' * 9000 + TRACE


@pytest.mark.parametrize("answer", [text_file(TRACE, 500), Answer(CUT, content_type="application/sparql-results+json")])
def test_a_wikidata_query_gets_its_time_and_is_not_asked_again_if_that_runs_out(serve, project, answer):
    server = serve({"/sparql": after(1.3, answer)})
    project.write(preset("wikidata", server, params={"query": "x"}), politeness={"timeout": 1}).run(expect=None)
    assert len(server.pages) == 1 and "TimeoutException" in project.blocker["evidence"] and project.keys() == []


@pytest.mark.parametrize("contact", [None, "a@example.org"])
def test_a_job_with_no_contact_is_told_that_wikidata_wants_one(serve, project, monkeypatch, contact):
    server = serve({"/sparql": as_json({"results": {"bindings": [{"a": {"value": "1"}}]}})})
    monkeypatch.setitem(known_hosts._LIMITS, server.host, known_hosts.limits_of("query.wikidata.org"))
    project.write(preset("wikidata", server, params={"query": "x"}), contact=contact).run()
    assert ("give the job a `contact`" in warnings(project)) == (not contact) and len(project.keys()) == 1


def test_a_fault_is_never_looked_for_in_a_good_reply(serve, project):
    server = serve({"*": as_json({"items": [{"id": "Quota exceeded"}]})})
    project.write(api(server.url, faults=[{"text": "Quota exceeded", "means": "spent"}])).run()
    assert project.keys() == ["Quota exceeded"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"faults": [{"means": "final"}]}, "needs a `status` or a `text`"),
        ({"faults": [{"text": "(", "means": "final"}]}, "text"),
        ({"faults": [{"status": 406, "means": "slow"}]}, "throttled"),
        ({"newest_first": True}, "needs `paginate`"),
        ({"key": None, "key_suffix": "v1"}, "needs `key`"),
        ({"paginate": {"type": "offset", "page_param": "page"}}, "takes no `page_param`"),
        ({"preset": "own.yaml"}, "`when` in own.yaml"),
    ],
)
def test_a_mistake_in_these_keys_is_refused_with_its_line(project, keys, words):
    (project.folder / "own.yaml").write_text("when: [{params: [sort]}]")
    said = project.write(api("http://localhost/", **keys)).dcrawl("check", project.file, expect=2).stderr
    assert "job.yaml:" in said and words in said


def test_an_opt_out_in_a_replys_headers_holds_for_its_records(serve, project):
    server = serve({"*": as_json({"items": [{"id": 1}]}, **{"Content-Usage": "train-ai=n"})})
    project.write(api(server.url), access={"opt_outs": "skip"}).run(expect=None)
    assert project.keys() == [] and list(project.fates().values()) == ["opt_out"]
