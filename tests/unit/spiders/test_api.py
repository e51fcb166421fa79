"""`kind: api`, against real servers. Many tests put several cases in one job, a source for each."""

import json
from datetime import UTC, date, datetime
from urllib.parse import parse_qsl

import duckdb
import pandas
import pytest
from support.project import api
from support.services import items, keys
from support.web import Answer, as_json, as_xml, in_turn, text_file

from dcrawl.extract.datasets import watermarks
from dcrawl.protocols.path_queries import find_one
from dcrawl.protocols.services.replies import parse_reply

PAGE = {"type": "page"}


def outcomes(project):
    """Each source's outcome, record count and blocker types."""
    blockers = project.rows("blockers")
    return [
        (source["outcome"], source["counts"]["records"], *(row["type"] for row in blockers if row["source"] == name))
        for name, source in project.run_json["sources"].items()
    ]


def test_every_paginator_reads_the_whole_listing_in_the_query_or_the_body(serve, project):
    def listing(visit):
        asked = json.loads(visit.body)["paging"] if visit.method == "POST" else visit.query
        start = int(
            asked.get("offset")
            or str(asked.get("cursor", "")).removeprefix("a+b=")
            or (int(asked.get("page", 1)) - 1) * 10
        )
        more = start + 10 < 25 and start + 10
        body = {
            "items": items(25)[start : start + 10],
            "cursor": more and f"a+b={more}",
            "next": more and f"?offset={more}",
        }
        return as_json(body, Link=f'</first>; rel="first", <?offset={more}>; rel="next"' if more else None)

    server = serve({"/": listing})
    counted = [PAGE, {"type": "offset"}, {"type": "cursor", "path": "cursor"}]
    project.write(
        *(api(server.url, paginate=each) for each in [*counted, {"type": "next_url", "path": "next"}, "link_header"]),
        *(
            api(
                server.url,
                method="POST",
                body={"paging": {}},
                paginate={**each, "in": "body", "param": f"paging.{each['type']}"},
            )
            for each in counted
        ),
    ).run()
    assert [project.keys(f"s{number}") for number in range(8)] == [keys(25)] * 8
    assert len(server.pages) == 4 * 4 + 4 * 3, "only counted pages need an empty one to end"
    assert {(row["access_method"], row["verifiability"]) for row in project.rows("ledger")} == {
        ("public_api", "direct_api")
    }
    project.verify()


def test_a_listing_is_complete_only_if_it_was_read_to_its_end(serve, project):
    def pages(*answers):
        return lambda visit: (
            (answer := answers[int(visit.query["page"]) - 1]) and (answer(visit) if callable(answer) else answer)
        )

    first, second, third = (
        as_json({"items": items(count, start), "n": 25}) for count, start in ((10, 0), (10, 10), (5, 20))
    )
    empty, cursor = as_json({"items": [], "n": 25}), {"type": "cursor", "path": "c"}
    cases = [
        (pages(first, in_turn(empty, second), third), {"total": "n"}, ("complete", 25)),
        (pages(first, empty), {"total": "n"}, ("partial", 10, "truncated")),
        (pages(first, empty), {"total": "n", "total_is_estimate": True}, ("complete", 10)),
        (pages(first, Answer("Gone", 404)), {"total": "n"}, ("partial", 10, "not_found")),
        (pages(first, third, Answer("No such page", 400)), {}, ("complete", 15)),
        (pages(first, Answer("Too deep", 400)), {}, ("partial", 10, "api_error")),
        (pages(first, Answer("Oops", 500)), {}, ("partial", 10, "server_error")),
        (pages(first, None), {}, ("partial", 10, "network")),
        (pages(first, as_json({"error": "no"})), {}, ("partial", 10, "malformed")),
        (first, {}, ("partial", 10, "stalled")),
        (first, {"paginate": None, "total": "n"}, ("partial", 10, "truncated")),
        (
            pages(as_json({"items": items(2), "more": True}), as_json({"items": None})),
            {"paginate": {**PAGE, "has_more": "more"}},
            ("partial", 2, "truncated"),
        ),
        (
            pages(as_xml("<r><i><id>1</id></i></r>"), as_xml("<r><error>Timeout</error></r>")),
            {"records": "i"},
            ("partial", 1, "malformed"),
        ),
        (pages(as_xml("<r><n/><i><id>1</id></i></r>"), as_xml("<r><n/></r>")), {"records": "i"}, ("complete", 1)),
        (pages(as_json(items(2)), as_json({"message": "Down"})), {"records": "@"}, ("partial", 2, "malformed")),
        (
            pages(first, as_json({"items": items(14, 11), "n": 24}), as_json({"items": []})),
            {"total": "n"},
            ("partial", 24, "truncated"),
        ),
        (pages(third, Answer("No such page", 400)), {"params": {"per_page": 10}}, ("complete", 5)),
        (pages(first, second, third, empty), {"total": "n", "paginate": {**PAGE, "start": 2}}, ("complete", 15)),
        (as_json({"items": [{}, {}], "n": 2}), {"total": "n", "key": None}, ("complete", 1)),
        (as_json({"items": items(1), "c": "ftp://x"}), {"paginate": {**cursor, "type": "next_url"}}, ("partial", 1)),
        (as_json({"n": 0}), {"total": "n"}, ("complete", 0)),
        (
            in_turn(as_json({"items": items(3), "c": "x"}), as_json({"items": None, "c": "x"})),
            {"paginate": cursor},
            ("complete", 3),
        ),
        (
            in_turn(*(as_json({"items": items(n, 3 * i), "c": "same"}) for i, n in enumerate((3, 3, 3, 0)))),
            {"paginate": cursor},
            ("complete", 9),
        ),
        (
            in_turn(as_json({"items": [], "c": "a"}), as_json({"items": items(2)})),
            {"paginate": cursor},
            ("complete", 2),
        ),
        (
            as_json({"items": items(2), "more": True}),
            {"paginate": {**cursor, "has_more": "more"}},
            ("partial", 2, "truncated"),
        ),
    ]
    servers = [serve({"/": route}) for route, _, _ in cases]
    project.write(
        *(api(server.url, **{"paginate": PAGE, **case[1]}) for server, case in zip(servers, cases, strict=True))
    ).run(expect=3)
    assert outcomes(project) == [expected for *_, expected in cases]
    assert "10 of the 25 promised" in project.rows("blockers")[0]["evidence"] and len(servers[1].pages) == 5


def test_a_reply_that_is_not_what_was_promised_is_a_blocker_that_shows_it(serve, project):
    cases = {
        "/html": (Answer("<html><title>Shop</title><p>Welcome to our shop"), "malformed", "Welcome to our shop"),
        "/login": (Answer('<html><title>Sign in</title><form><input type="password"></form>'), "login", "password"),
        "/cut": (text_file('{"items": [{"id": 1}, {"id": "tw'), "truncated", '"tw'),
        "/trace": (
            text_file('{"items": [{"id": 1}\njava.util.concurrent.TimeoutException'),
            "truncated",
            "TimeoutException",
        ),
        "/other": (as_json({"results": [1], "page": 1}), "malformed", "results, page"),
        "/empty": (text_file(""), "malformed", "empty"),
        "/error": (as_json({"items": [], "error": {"text": "Bad filter"}}), "api_error", "Bad filter"),
        "/refused": (as_json({"error": "Unknown field"}, 422), "api_error", "Unknown field"),
        "/key": (as_json({"error": "Bad key"}, 401), "login", "Bad key"),
        "/deep": (text_file("[" * 100_000 + "]" * 100_000), "too_large", "nested"),
        "/xml": (as_xml("<answer><items><id>1</id></items><ite"), "truncated", "</answer>"),
    }
    server = serve({path: case[0] for path, case in cases.items()})
    project.write(
        api("{{value}}", each=[server.url + path for path in cases], error="error"), politeness={"retries": 0}
    ).run(expect=1)
    for path, row in project.by_path("blockers").items():
        assert row["type"] == cases[path][1] and cases[path][2] in row["evidence"], row
    assert len(project.rows("blockers")) == len(cases) and project.keys() == []


def test_what_the_job_overlooks_draws_a_warning_that_names_the_setting(serve, project):
    server = serve({"/": as_json({"items": items(2), "links": {"next": "/?page=2"}})})
    project.write(
        api(server.url),
        api(server.url, records="@", key=None),
        api(server.url, paginate={"type": "next_url", "path": "next"}),
    )
    printed = project.run().stderr
    assert "paginate: {type: next_url, path: links.next}" in printed and "records: items" in printed
    assert "seems to have its next page at links.next" in project.run_json["sources"]["s2"]["warnings"][0]


def test_records_of_any_shape_keep_every_value_and_read_as_one_table(serve, project):
    body = (
        '{"items": [{"id": 9007199254740993, "n": 9007199254740993, "note": null, "at": "2026-01-02T03:04:05+01:00"},'
        '{"id": 36893488147419103233, "n": 36893488147419103233, "note": "text \\ud83d", "extra": {}, "tags": ["a", 1]},'
        '{"id": 3, "n": null, "note": {}, "at": "soon", "price": "1.299,00"}, {"note": "no key"}]}'
    )
    fields = {"n": {"path": "n", "type": "int"}, "note": "note", "at": {"path": "at", "type": "timestamp"}}
    fields |= {
        "tags": {"path": "tags", "type": "list"},
        "price": {"path": "price", "type": "float", "locale": "de"},
        "extra": {"path": "extra", "type": "json"},
    }
    project.write(api(serve({"/": text_file(body)}).url, fields=fields)).run()
    rows = project.by_key()
    large, huge, odd = rows["9007199254740993"], rows["36893488147419103233"], rows["3"]
    assert (large["n"], large["at"], large["flags"]) == (
        9007199254740993,
        datetime(2026, 1, 2, 2, 4, 5, tzinfo=UTC),
        [],
    )
    assert (huge["n"], huge["note"], huge["tags"], huge["extra"]) == (None, "text \ufffd", ["a", "1"], "{}")
    assert json.loads(huge["data"])["n"] == 36893488147419103233 and huge["flags"] == ["invalid_value"]
    assert (odd["note"], odd["at"], odd["price"]) == ("{}", None, 1299.0)
    assert [row["flags"] for row in rows.values() if row["note"] == "no key"] == [["no_key"]]
    assert project.run_json["sources"]["s0"]["invalid_values"] == {"n": 1, "at": 1}
    folder = project.out / "records/s0"
    assert (
        len(pandas.read_parquet(folder))
        == duckdb.sql(f"select count(*) from '{folder}/*.parquet'").fetchall()[0][0]
        == 4
    )
    project.verify()


def test_json_lines_xml_and_sparql_are_read_and_no_entity_is_loaded(serve, project):
    (project.folder / "private.txt").write_text("private words")
    other = serve({"*": text_file("")})
    doctype = f'<!DOCTYPE list SYSTEM "{other.url}/dtd" [<!ENTITY e SYSTEM "file://{project.folder}/private.txt">]>'
    routes = {
        "/lines": Answer('{"id": 0}\n\n{"id": 1}\n', content_type="application/x-ndjson"),
        "/xml": as_xml(
            f'{doctype}<list xmlns="urn:x"><row id="0"><on>2026-01-02</on><b>A <i>b</i>&e;</b></row><row id="1"/></list>'
        ),
        "/sparql": lambda visit: as_json(
            {"results": {"bindings": [{"asked": {"value": dict(parse_qsl(visit.body.decode()))["query"]}}]}}
        ),
    }
    server = serve(routes)
    form = {"method": "POST", "headers": {"content-type": "application/x-www-form-urlencoded"}, "each": ['a "b" & c']}
    project.write(
        api(server.url + "/lines", records="@"),
        api(server.url + "/xml", records="row", key="@id", fields={"on": {"path": "on", "type": "date"}, "b": "b"}),
        api(
            server.url + "/sparql",
            records="results.bindings",
            key="asked.value",
            body={"query": 'ASK { ?s ?p "{{value}}" }'},
            **form,
        ),
    ).run()
    assert project.keys() == project.keys("s1") == keys(2) and other.visits == []
    row = project.by_key("s1")["0"]
    assert row["on"] == date(2026, 1, 2) and row["b"].startswith("A b") and "private words" not in str(row)
    assert project.keys("s2") == ['ASK { ?s ?p "a \\"b\\" & c" }']


def test_the_request_is_sent_as_it_was_meant(serve, project):
    def echo(visit):
        return as_json(
            {
                "items": [{"id": visit.body.decode() or visit.target}],
                "after": [5, "a"] if b"after" not in visit.body else None,
            }
        )

    server = serve({"*": echo})
    once, form = {"max_pages": 1}, {"Content-Type": "application/x-www-form-urlencoded"}
    project.write(
        api(server.url + "/?page=0", paginate=PAGE, **once),
        api(server.url, method="POST", body={"page": 0}, paginate={**PAGE, "in": "body"}, **once),
        api(server.url, method="POST", body="q={{value}}&n=5", headers=form, each=["C++ & D"]),
        api(
            server.url,
            method="POST",
            body={},
            paginate={"type": "cursor", "in": "body", "param": "after", "path": "after"},
        ),
        api("{{value}}/v1", each=[server.url + "/"]),
    ).run(expect=3)
    assert [project.keys(f"s{n}")[0] for n in range(5)] == [
        "/?page=0",
        '{"page": 0}',
        "q=C%2B%2B%20%26%20D&n=5",
        '{"after": [5, "a"]}',
        "/v1",
    ]


@pytest.mark.parametrize(
    ("text", "charset"), [("<r><t>Привет</t></r>", "windows-1251"), ('{"t": "日本語"}', "Shift_JIS")]
)
def test_a_reply_is_decoded_by_its_declared_charset(text, charset):
    assert find_one("t", parse_reply(text.encode(charset), f"text/plain; charset={charset}").document) in (
        "Привет",
        "日本語",
    )


def test_a_long_decimal_keeps_its_digits():
    assert parse_reply(b"[1234567890123456789.1, 0.30000000000000004, 1e999]", "").document == [
        "1234567890123456789.1",
        0.1 + 0.2,
        "1e999",
    ]


def test_a_watermark_in_seconds_or_milliseconds_stops_at_now_and_takes_its_overlap():
    now = datetime.fromtimestamp(1_800_000_000, UTC)
    assert watermarks.newest("0", [4102444800, 5], now) == "1800000000" and watermarks.newest("0", [7, 12], now) == "12"
    assert watermarks.since("1000000000000", watermarks.mark_at("1000000000000", now), 60) == "1799999940000"
