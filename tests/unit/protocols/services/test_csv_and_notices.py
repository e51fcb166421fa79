"""Replies that are delimited text, and replies among PHP's notices."""

import pytest
from support.project import api
from support.services import oai_list, rss
from support.web import Answer

from dcrawl.extract.datasets.listings import ListingRules, read_entries, read_harvest, read_listing
from dcrawl.protocols.services.replies import NotAsPromised, parse_reply

NOTICES = [
    "<br />\n<b>Warning</b>:  Undefined array key &quot;a&quot; in <b>/srv/a.php</b> on line <b>3</b><br />\n",
    "\nDeprecated: f(): Passing {null} to [x] is deprecated in /srv/a.php on line 12\n",
    "<br />\n<font size='1'><table class='xdebug-error xe-notice' dir='ltr'><tr><td>x</td></tr></table></font>\n",
]


@pytest.mark.parametrize(
    ("body", "content_type", "rows"),
    [
        ('\ufeffid,name\r\n1,"a, ""b""\nc"\r\n\r\n'.encode(), "text/csv", [{"id": "1", "name": 'a, "b"\nc'}]),
        (b"id;price\n007;1,5\n", "application/octet-stream", [{"id": "007", "price": "1,5"}]),
        (
            b'id\tname\n1\t"Big" one\n2\t',
            "text/tab-separated-values",
            [{"id": "1", "name": '"Big" one'}, {"id": "2", "name": ""}],
        ),
        (b"name\na;b\nc;d\n", "text/csv", [{"name": "a;b"}, {"name": "c;d"}]),
        (b'"id"\n', "text/csv", []),
        (b",a,a\n1,2,3,\n", "text/csv", [{"column_1": "1", "a": "2", "a_3": "3"}]),
        ("a,b\nПривет,2".encode("cp1251"), "text/csv; charset=windows-1251", [{"a": "Привет", "b": "2"}]),
        (
            b"log\nok\nWarning: x in a.php on line 3\n",
            "text/csv",
            [{"log": "ok"}, {"log": "Warning: x in a.php on line 3"}],
        ),
        (b'[{"id": 1}]', "text/csv", [{"id": 1}]),
    ],
)
def test_delimited_text_is_a_list_of_objects(body, content_type, rows):
    parsed = parse_reply(body, content_type)
    assert (parsed.document, parsed.repaired) == (rows, False)


@pytest.mark.parametrize(
    ("body", "content_type", "kind", "sign"),
    [
        (b"id,a,b\n1,2,3\n2,3", "text/csv", "truncated", "line 3"),
        (b'id,a\n1,2\n2,"tw', "text/csv", "truncated", "not closed"),
        (b"id,a\n1,2,3\n2,3\n", "text/csv", "malformed", "3 cells, but the header has 2: 1,2,3"),
        (b"Sorry, try again later", "text/csv", "malformed", "not among the columns"),
        (b"Sorry, try again later", "text/plain", "malformed", "not JSON, XML or CSV"),
        (b"", "text/csv", "malformed", "empty"),
        (b"<html><p>Down</p></html>", "text/csv", "malformed", "a web page"),
    ],
)
def test_what_is_no_whole_table_is_a_blocker(body, content_type, kind, sign):
    problem = read_listing(
        body, "http://localhost/", 200, {"content-type": content_type}, ListingRules(key="id")
    ).problem
    assert problem.type == kind and sign in problem.evidence


@pytest.mark.parametrize("last", ["id,Unit Price\n", ""])
def test_csv_is_paged_and_typed(serve, project, last):
    pages = {"1": "id,Unit Price\n1,2.5\n2,\n", "2": "id,Unit Price\n3,4\n"}
    server = serve({"/": lambda visit: Answer(pages.get(visit.query["page"], last), content_type="text/csv")})
    fields = {"price": {"path": '"Unit Price"', "type": "float"}}
    project.write(api(server.url, records="@", paginate="page", fields=fields)).run()
    assert {key: row["price"] for key, row in project.by_key().items()} == {"1": 2.5, "2": None, "3": 4.0}
    project.verify()


@pytest.mark.parametrize("notice", NOTICES)
@pytest.mark.parametrize(("before", "after"), [(1, 0), (2, 0), (0, 1), (1, 2)])
def test_data_among_notices_is_read_and_marked(notice, before, after):
    def among(text):
        return (notice * before + text + notice * after).encode()

    parsed = parse_reply(among('{"a": "Warning: x on line 1"}'), "text/html")
    assert (parsed.document, parsed.repaired) == ({"a": "Warning: x on line 1"}, True)
    parsed = parse_reply(among('<?xml version="1.0"?>\n<r><a>é</a></r>'), "text/html")
    assert (parsed.document[0].text, parsed.repaired) == ("é", True)
    [entry], problem = read_entries(among(rss({"link": "/a"}).body), "http://localhost/", "text/html")
    assert entry.record.was_repaired and problem is None
    [record] = read_harvest(among(oai_list([1]).body), "http://localhost/", "ListRecords", ()).records
    assert record.was_repaired


@pytest.mark.parametrize(
    "text", [NOTICES[0], "<b>Fatal error</b>: x in <b>a</b> on line <b>1</b><br />[]", NOTICES[0] + '[{"a']
)
def test_a_notice_does_not_make_a_failure_into_data(text):
    with pytest.raises(NotAsPromised):
        parse_reply(text.encode(), "text/html")
