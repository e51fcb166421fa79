"""A secret changes no decision, and an echo of it reaches no table, ledger or report."""

import gzip
import io
import json
import re
from contextlib import closing
from urllib.parse import quote

import openpyxl
import pyarrow.parquet as pq
import pytest
from support.pages import html, page, words
from support.project import api, site
from support.web import Answer, Site, as_json, as_xml, moved, text_file

SECRET = "ab/cd+ef=0192837465"
TOKEN = "~secret.KEY~"


def traces(folder, *, with_warc=True):
    """All that the folder's files hold, as one text."""
    found = []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        if path.suffix == ".parquet":
            found.append(str(pq.read_table(path).to_pylist()))
        elif path.suffix != ".gz" or with_warc:
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            found.append(data.replace(b"\0", b"").decode("latin-1"))
    return "\n".join(found)


def workbook(text):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append([f"Your key is {text}"])
    book.create_sheet("Second").append(["The second sheet"])
    book.save(file)
    return Answer(file.getvalue(), content_type="application/vnd.openxmlformats-officedocument.spreadsheetml.sheet")


def test_other_hosts_are_read_and_archived_as_they_spoke(serve, project):
    service = serve({"/api": as_json({"items": [{"id": 1}]})})
    home = page("Home", "/research/x", "/about/research", text="Our research is public. " + words(1))
    other = serve({"/robots.txt": text_file("User-agent: *\nDisallow: /research/\n"), "/": home, "*": page("About")})
    project.env["WHO"] = "research"
    project.write(api(service.url + "/api", params={"user": "${WHO}"}), site(other.url + "/")).run()
    assert other.paths == ["/", "/about/research"] and project.fates()["/research/x"] == "robots"
    document = project.by_path("documents")["/"]
    assert "Our research is public" in document["text"] and document["flags"] == []
    assert project.archived("response", "/")[0]["block"] == bytes(home)
    project.verify()


def test_the_host_that_has_the_secret_is_obeyed_and_followed_by_what_it_sent(serve, project):
    rules = text_file("User-agent: *\nDisallow: /research/private\n")
    links = "/research/private", "/research/open", "/research/denied", "/research/moved", "/elsewhere"
    server = serve({"/robots.txt": rules, "/": page("Home", *links), "/research/moved": moved("/research/new")})
    server.routes["*"] = lambda visit: page(visit.path.rpartition("/")[2])
    project.env["WHO"] = "research"
    seeds = server.url + "/?user=${WHO}", server.url + "/${WHO}/private/2"
    project.write(site(*seeds, allow=["/research/"], deny=["/${WHO}/denied"])).run()
    assert sorted(server.paths) == ["/", "/research/moved", "/research/new", "/research/open"]
    fates = project.fates()
    assert fates["/~secret.WHO~/private"] == fates["/~secret.WHO~/private/2"] == "robots"
    assert fates["/~secret.WHO~/denied"] == "excluded" and not re.search("/research/[a-z]", traces(project.out))


def test_a_listing_is_parsed_and_paged_by_what_was_sent(serve, project):
    def listing(visit):
        number = 2 if visit.query.get("cursor") == "after-48213" else 1
        record = {"id": number, "views": 9482130, "account": 48213, "research": {"stars": 5}}
        return as_json({"research": [record], "next": "after-48213" if number == 1 else None})

    server = serve({"/api": listing})
    project.env |= {"WHO": "research", "ACCOUNT": "48213"}
    fields = {name.rpartition(".")[2]: {"path": name, "type": "int"} for name in ("views", "account", "research.stars")}
    keys = {"records": "research", "fields": fields, "paginate": {"type": "cursor", "path": "next"}}
    project.write(api(server.url + "/api", params={"user": "${WHO}", "account": "${ACCOUNT}"}, **keys)).run()
    rows = project.by_key()
    assert [(row["views"], row["account"], row["stars"], row["flags"]) for row in rows.values()] == [
        (9482130, None, 5, ["redacted"])
    ] * 2
    assert json.loads(rows["1"]["data"])["account"] == "~secret.ACCOUNT~"
    archived = (record["block"].partition(b"\r\n\r\n")[2] for record in project.warc() if b'"views"' in record["block"])
    assert [json.loads(body)["~secret.WHO~"][0]["account"] for body in archived] == ["~secret.ACCOUNT~"] * 2
    assert "after-48213" not in traces(project.out)
    project.verify()


ECHOES = {
    "utf-16": (Answer(html("Key", text=f"It is {SECRET}.").encode("utf-16"), content_type="text/html"), False),
    "entity": (page("Key", text=f"It is {SECRET.replace('/', '&#047;')}."), False),
    "wbr": (page(SECRET.replace("0", "&#48;"), text=f"It is {SECRET[:12]}<wbr>{SECRET[12:]}."), True),
    "xlsx": (workbook(SECRET), True),
}


@pytest.mark.parametrize("form", ECHOES)
def test_an_echo_in_any_form_reaches_no_table_and_the_run_says_if_the_warc_has_it(serve, project, form):
    answer, stays_in_warc = ECHOES[form]
    project.env["KEY"] = SECRET
    project.write(site(serve({"/": answer}).url + "/?key=${KEY}"), extract={"tables": True}).run()
    [document] = project.rows("documents")
    assert TOKEN in document["text"] and document["flags"] == ["redacted"]
    assert "0192837465" not in traces(project.out, with_warc=not stays_in_warc)
    assert any("the WARC does not" in line for line in project.run_json["sources"]["s0"]["warnings"]) == stays_in_warc
    if form == "xlsx":
        assert "second sheet" in document["text"][json.loads(document["page_starts"])[1] :]
        assert document["text"][: json.loads(document["page_starts"])[1]].endswith(f"{TOKEN}\n\n")
    project.verify()
    project.dcrawl("replay", project.file, "-o", project.folder / "again")
    assert "0192837465" not in traces(project.folder / "again", with_warc=False)


def test_an_error_that_is_quoted_in_part_keeps_no_part_of_a_secret(serve, project):
    server = serve({"*": lambda visit: text_file(f"{'x' * int(visit.path[1:])} {SECRET} is no key")})
    project.env["KEY"] = SECRET
    source = api(
        server.url + "/{{value}}", params={"key": "${KEY}"}, each={"values": list(map(str, range(60, 220, 8)))}
    )
    project.write(source, limits={"max_error_rate": 1}).run(expect=1)
    assert len(project.rows("blockers")) == 20 and SECRET[:8] not in traces(project.out)


def test_a_new_secret_is_no_change_in_what_echoes_it(serve, project):
    def feed(visit):
        entry = f"<item><title>Tides</title><link>http://example.org/1?key={visit.query['key']}</link></item>"
        return as_xml(f"<rss version='2.0'><channel><title>{visit.at}</title>{entry}</channel></rss>")

    def listing(visit):
        return as_json({"items": [{"id": 1, "key": visit.query["key"], "rank": visit.at}]})

    server = serve({"/feed": feed, "/api": listing})
    project.write(
        {"kind": "feed", "urls": [server.url + "/feed?key=${KEY}"]},
        api(server.url + "/api?key=${KEY}", volatile=["rank"]),
    )
    for project.env["KEY"] in ("first-key-0001", "second-key-0002"):
        project.run()
    assert project.keys() == [f"http://example.org/1?key={TOKEN}"] and project.keys("s1") == ["1"]
    assert "-key-000" not in traces(project.out)


@pytest.mark.parametrize(
    ("cursor", "keys"),
    [
        (f"key={SECRET}&o=2", ["1", "2"]),
        (f"key={quote(SECRET, safe='')}&o=2", ["1", "2"]),
        ("ab%2Fcd+ef&#61;0192837465", ["1"]),
    ],
)
def test_a_cursor_goes_back_as_it_came_or_the_listing_is_not_complete(serve, project, cursor, keys):
    pages = {None: {"items": [{"id": 1}], "next": cursor}, cursor: {"items": [{"id": 2}]}}
    server = serve({"/api": lambda visit: as_json(pages.get(visit.query.get("cursor"), {"items": []}))})
    project.env["KEY"] = SECRET
    project.write(api(server.url + "/api?key=${KEY}", paginate={"type": "cursor", "path": "next"}))
    project.run(expect=0 if len(keys) == 2 else 3)
    assert project.keys() == keys and "0192837465" not in traces(project.out)


def test_a_secret_in_the_default_headers_or_in_the_folders_name_misleads_nothing(serve, project):
    rules = text_file("User-agent: *\nDisallow: /research/private\n")
    server = serve({"/robots.txt": rules, "/": page("Home", "/research/private", "/research/open"), "*": page("Open")})
    project.env["WHO"] = "research"
    project.write(site(server.url + "/"), output="research", settings={"DEFAULT_REQUEST_HEADERS": {"X-Team": "${WHO}"}})
    assert json.loads(project.run("--json").stdout)["output"] == str(project.folder / "research")
    assert server.paths == ["/", "/research/open"] and server.pages[0].headers["x-team"] == "research"


def test_an_origin_that_got_a_secret_in_a_cookie_is_masked_too(serve, project):
    secret = "AbCdEfGh12345678"
    with closing(
        Site("127.0.0.1", {"*": lambda visit: page("Other", text=f"You sent {visit.headers['cookie']}.")})
    ) as other:
        home = page("Home", other.url + "/", f"http://{secret}.cdn.invalid/x", headers={"Set-Cookie": f"k={secret}"})
        project.env["KEY"] = secret
        project.write(site(serve({"/": home}).url + "/?key=${KEY}")).run()
    assert project.by_path("documents", "text")["/"] == f"You sent k={TOKEN}."
    assert secret.lower() not in traces(project.out).lower()


def test_a_field_keeps_no_piece_that_its_regex_cut_out_of_a_secret(serve, project):
    server = serve({"/api": as_json({"items": [{"id": 1, "href": "/x?key=sk_live_Zq8Xw7Vu6Ts5", "kind": "sk_live_"}]})})
    project.env["KEY"] = "sk_live_Zq8Xw7Vu6Ts5"
    fields = {"title": {"path": "href", "regex": "[A-Za-z0-9]+$"}, "kind": "kind"}
    project.write(api(server.url + "/api?key=${KEY}", fields=fields)).run()
    assert [(row["title"], row["kind"]) for row in project.rows("records/s0")] == [(TOKEN, "sk_live_")]
    assert "Zq8Xw7Vu" not in traces(project.out)
