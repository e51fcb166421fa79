"""`each` and templates."""

import io
from datetime import UTC, date, datetime

import openpyxl
import pytest
from support.pages import page
from support.project import api, site
from support.web import Answer, as_json, in_turn

from dcrawl.errors import UsageError
from dcrawl.job.each import Each
from dcrawl.job.input_files import read_inputs
from dcrawl.job.loading import load_job
from dcrawl.protocols.templates import fill_data, fill_url

ISSNS = ["0028-0836", "1476-468X", "00368075"]


def workbook(*rows, formats=None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell, number_format in (formats or {}).items():
        book.active[cell].number_format = number_format
    book.save(saved)
    return saved.getvalue()


def table(separator, end="\n"):
    return end.join(
        f"{name}{separator}{issn}" for name, issn in [("Name", "ISSN"), *zip(("Nâture", "B", "C"), ISSNS, strict=True)]
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", table(",").encode()),
        ("a.csv", table(";", "\r\n").encode("cp1252")),
        ("a.txt", table("\t", "\r\n").encode("utf-16")),
        ("a.csv", ("sep=|\n" + table("|")).encode("utf-8-sig")),
        ("a.csv", ("Journals, by ISSN\n\n" + table(" , ", "\n,\n").replace("ISSN", "issn\xa0")).encode()),
        ("a.csv", ("ISSN\r" + "\r".join(f'"{issn}"' for issn in ISSNS)).encode()),
        (
            "a.xlsx",
            workbook(
                ["ISSN"],
                [],
                ["Name", " Issn"],
                ["A", 280836],
                [],
                ["B", ISSNS[1]],
                ["C", 368075],
                formats={"B4": "0000\\-0000", "B7": "00000000"},
            ),
        ),
    ],
    ids=range(7),
)
def test_a_table_as_people_save_it_gives_the_same_values(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_inputs(tmp_path / name, "ISSN") == ISSNS


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (b"Name,Code\nA,1", {"column": "ISSN"}, 'no column "ISSN"; its columns seem to be "Name", "Code"'),
        (b"Name,ISSN\nA,1", {}, "needs `column`"),
        (b"ISBN\n9.78014E+12", {"column": "ISBN"}, "a spreadsheet has rounded"),
        (b'ISSN\n"1\n2\n3', {"column": "ISSN"}, "never closed"),
        (b"ISSN,issn\n1,2", {"column": "ISSN"}, "two columns"),
        (b"ISSN\n", {"column": "ISSN"}, "has no values"),
        (b"\xd0\xcf\x11\xe0", {}, "save it as .xlsx"),
        (b"PK\x03\x04 and no more", {}, "not a readable .xlsx"),
        (b"10.1/a\nnone.", {"regex": r"10\..+"}, "'none.', in which `regex` finds nothing"),
    ],
)
def test_a_file_that_cannot_be_read_for_certain_is_refused_with_the_cause(project, content, keys, message):
    (project.folder / "list.csv").write_bytes(content)
    with pytest.raises(UsageError, match=r"job.yaml:\d+: .*" + message):
        load_job(project.write(api("localhost/{{value}}", each={"file": "list.csv", **keys})).file)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (api("localhost/{{value}}"), "{{value}}, which needs `each`"),
        (api("localhost/{{valeu}}", each=["a"]), "but has only now, value, values"),
        (api("localhost", each=["a"]), "every input would make the same request"),
        (api("localhost/{{value}}", each={"source": "later"}), '"later" is not an earlier source'),
        (api("localhost", body={"a": 1}), "needs `method: POST`"),
        (api("localhost", robots="not_applicable"), "needs `terms`"),
        (api("localhost", paginate={"type": "cursor"}), "needs `path`"),
        (api("localhost", records="$.items["), "with no $"),
        (api("localhost", incremental={"start": "2020-01-01"}), "no {{since}}"),
        (api("localhost", fields={"data": "x"}), "built-in column"),
        ({"kind": "api", "preset": "crosref"}, 'did you mean "crossref"?'),
        ({"kind": "api", "preset": "hackernews", "params": {"numericFilters": "points>9"}}, "needs {{start}}"),
        ({"kind": "api", "preset": "ckan"}, "needs `base_url` or `url`"),
        ({"kind": "oai", "url": "localhost", "form": "2020-01-01"}, 'did you mean "from"?'),
    ],
)
def test_a_source_that_cannot_work_is_refused_with_the_cause(project, source, message):
    with pytest.raises(UsageError) as refusal:
        load_job(project.write(source).file)
    assert message in str(refusal.value)


def test_date_windows_follow_the_calendar_with_no_gap():
    windows = Each(dates=["2024-01-15", "today"]).stated_inputs(date(2024, 3, 2))
    assert [given.label for given in windows] == [
        "2024-01-15/2024-01-31",
        "2024-02-01/2024-02-29",
        "2024-03-01/2024-03-02",
    ]


@pytest.mark.parametrize(
    ("template", "value", "filled"),
    [
        ("http://h/a/{{value}}?q={{value}}", "x/y?&#é", "http://h/a/x%2Fy%3F%26%23%C3%A9?q=x%2Fy%3F%26%23%C3%A9"),
        ("http://h/a/{{value}}/b", "..", "http://h/a/%252E%252E/b"),
        ("http://{{value}}.h/", "other/#", "http://other%2F%23.h/"),
        ("{{value}}", "http://h/a?b=c d", "http://h/a?b=c d"),
        ("{{value}}", "example.org/a", "https://example.org/a"),
        ("{{value}}", "123456789/42", "123456789/42"),
    ],
)
def test_a_value_is_escaped_for_its_place_in_a_url(template, value, filled):
    assert fill_url(template, {"value": value}) == filled


def test_dates_and_batches_are_written_as_the_template_asks():
    variables = {"values": ["a", "b"], "since": datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), "start": date(1970, 1, 2)}
    template = ["{{values}}", "id:{{values: OR id:}}", "{{since}} {{since:%Y/%m/%d}} {{start}} {{start:%s}}"]
    assert fill_data(template, variables) == [
        ["a", "b"],
        "id:a OR id:b",
        "2026-01-02T03:04:05Z 2026/01/02 1970-01-02 86400",
    ]


def test_a_later_source_asks_for_rows_that_are_new_or_changed_or_failed_last_time(serve, project):
    listed = [
        {"id": "a", "parts": ["1", "2"]},
        {"id": "b", "parts": ["2", "3"]},
        {"id": "c", "parts": ["4", "5"]},
        {"id": "d"},
    ]
    failing = {"3,4"}

    def detail(visit):
        asked = visit.query["ids"]
        return (
            Answer("No", 404) if asked in failing else as_json({"items": [{"id": each} for each in asked.split(",")]})
        )

    server = serve({"/": lambda visit: as_json({"items": listed}), "/detail": detail})
    each = {"source": "s0", "field": "parts", "batch": 2}
    project.write(
        api(server.url, fields={"parts": {"path": "parts", "type": "list"}}),
        api(server.url + "/detail?ids={{value}}", each=each),
    )

    def asked_in_a_run():
        server.visits.clear()
        project.run()
        return [visit.query["ids"] for visit in server.pages if visit.query]

    assert asked_in_a_run() == ["1,2", "3,4", "5"] and project.blocker["input"] == "3,4"
    assert asked_in_a_run() == ["3,4"]
    failing.clear()
    listed[3]["parts"] = ["6"]
    assert asked_in_a_run() == ["3,4", "6"]
    assert asked_in_a_run() == []
    assert {key: row["input"] for key, row in project.by_key("s1").items()} == {
        "1": "1,2",
        "2": "1,2",
        "3": "3,4",
        "4": "3,4",
        "5": "5",
        "6": "6",
    }


def test_an_input_is_asked_for_again_if_its_request_changes_or_a_page_below_it_failed(serve, project):
    routes = {
        "/": as_json({"items": [{"id": "a"}]}),
        "/detail": lambda visit: as_json({"items": visit.query if "lang" in visit.query else None}),
    }
    server = serve({**routes, "/a": page("Landing", "/file"), "/file": in_turn(Answer("Oops", 500), page("File"))})
    each = {"each": {"source": "s0"}}
    for query in ("", "&lang=en"):
        project.write(
            api(server.url),
            api(server.url + "/detail?id={{value}}" + query, **each),
            site(server.url + "/{{value}}", **each),
            politeness={"retries": 0},
        ).run(expect=0 if query else 3)
    assert [row["type"] for row in project.rows("blockers")] == ["not_found", "server_error"]
    assert project.keys("s1") == ["a"] and list(project.by_path("documents")) == ["/a", "/file"]


def test_inputs_that_a_restart_drops_are_asked_for_again(serve, project):
    server = serve({"/": as_json({"items": [{"id": name} for name in "abc"]}), "*": lambda visit: page(visit.path)})
    project.write(api(server.url), site(server.url + "/{{value}}", each={"source": "s0"}, max_pages=1)).run(expect=3)
    project.write(api(server.url), site(server.url + "/{{value}}", each={"source": "s0"})).run("--restart")
    assert project.by_path("documents", "input") == {"/a": "a", "/b": "b", "/c": "c"} and server.paths.count("/a") == 1


def test_an_address_from_rows_is_crawled_but_gets_no_trust(serve, project):
    private = serve({"*": page("Private")})
    server = serve({"/a": page("A", "/b"), "/b": page("B")})
    server.routes["/"] = as_json(
        {"items": [{"id": url} for url in (server.url + "/a", private.url + "/x", "report.pdf")]}
    )
    project.write(api(server.url), site(each={"source": "s0"})).run()
    assert project.by_path("documents", "input") == {"/a": server.url + "/a", "/b": server.url + "/a"}
    assert project.fates() == {
        "/": "fetched",
        "/a": "fetched",
        "/b": "fetched",
        "/x": "private_address",
        "report.pdf": "invalid_url",
    }
    assert private.visits == []


def test_a_source_with_nothing_to_ask_for_does_not_hide_a_failure(serve, project):
    server = serve({"/": in_turn(Answer("No", 403), as_json({"items": []}))})
    project.write(api(server.url), api(server.url + "/{{value}}", each={"source": "s0"})).run(expect=1)
    project.run()


def test_a_source_whose_urls_were_all_skipped_says_why(serve, project):
    other = serve({"/": page("Private")})
    server = serve({"/list": as_json({"items": [{"id": other.url + "/"}]})})
    project.write(api(server.url + "/list"), {"kind": "site", "each": {"source": "s0"}})
    assert "(skipped: 1 private_address; `access.allow_private` allows those)" in project.run(expect=3).stderr
