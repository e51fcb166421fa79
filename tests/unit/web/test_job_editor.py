"""A job's editor, without a browser: secrets, paths, code, and what pointing makes."""

import re

import pytest
import yaml
from parsel import Selector
from support.hostile import shop
from support.project import api, site
from support.web import Answer, as_json

from dcrawl.api.authoring.building import SiteBuilder
from dcrawl.api.authoring.members import JobText
from dcrawl.api.drafting import EXAMPLES, example_text
from dcrawl.api.workspace.hidden_secrets import HiddenSecrets
from dcrawl.errors import DcrawlError
from dcrawl.extract.inert.markup import elements_of
from dcrawl.extract.locating.spots import html_page

SECRET = "Zq7xW9pLm2Kv"
JOB = "name: test\noutput: out\nsources:\n  - name: s0\n    kind: site\n    urls: [http://127.0.0.1:9/]\n"


class Editor:
    def __init__(self, client, project, written):
        project.file.write_bytes(written if isinstance(written, bytes) else written.encode())
        self._client, page = client, Selector(client.get("/job?c=out").text)
        self.text = page.css("#text::text").get().removeprefix("\n")
        self._version = page.css("[name=version]::attr(value)").get()

    def send(self, text, do="save", **more):
        return self._client.submit("/job/change", c="out", text=text, version=self._version, do=do, **more)


@pytest.mark.parametrize(
    "text",
    [
        "headers: {Authorization: Bearer S}",
        "headers:\n  X-Api-Key: 'S'  # mine",
        "headers:\n  X-Auth-Token: >\n    S\n",
        "params: {key: S, q: [boats?, ships]}",
        "headers: {X-Anything: abcd-1234-S}",
        'body: \'{"apiKey": "S"}\'',
        "body: user=a&password=S",
        "cookies:\n  sid: S",
        "cookies:\n  sid: S\nbroken: [",
        "params:\n  key: S\nbroken: [",
        "contact: &mine S\nparams: {token: *mine}",
        "url: https://example.org/?a=1&api_key=S&b=2",
        "url: postgresql://me:S@db/shop",
        "database: host=db password=S",
        "notify: [slack://S/b/c]",
        "notify:\n- url: tgram://S/1\n  on: alert",
        "notify:\n- tgram://S/1\nbroken: [",
        "webhook: https://example.org/hooks/S",
        "settings: {AWS_SECRET_ACCESS_KEY: S}",
        "# api_key: S",
        "# cookies:\n#   sid: S",
        "name: a  # was token: S",
        '{\n\t"params": {"access_token": "S"}\n}',
    ],
)
def test_a_written_secret_is_hidden_and_restored(text, tmp_path):
    text = re.sub(r"\bS\b", SECRET, text)
    hidden = HiddenSecrets(text, tmp_path / "job.yaml")
    assert SECRET not in hidden.text and hidden.text.count("\n") == text.count("\n")
    assert hidden.restored(hidden.text) == text


def test_what_is_no_secret_is_shown(tmp_path):
    named = "headers: {Authorization: 'Bearer ${TOKEN}'}\nkey: id\nfields: {token: .token}\nnotify: ${HOOK}\n"
    for text in (named, *map(example_text, EXAMPLES)):
        assert HiddenSecrets(text, tmp_path / "job.yaml").text == text


def test_no_message_shows_a_secret_and_it_cannot_be_moved_into_view(client, project):
    editor = Editor(client, project, f"{JOB}    headers: {{Authorization: {SECRET}}}\n")
    [stand_in] = re.findall(r"~hidden\.\w+~", editor.text)
    for text, cause in (
        (editor.text.replace("{Authorization:", "{Accept:"), "would not stay hidden"),
        (f"{editor.text}workers: {stand_in}\n", "whole number"),
        (editor.text.replace(stand_in, "~hidden.00000000~"), "no longer has the value"),
    ):
        reply = editor.send(text)
        assert reply.status_code == 400 and cause in reply.text and SECRET not in reply.text
    assert editor.send(editor.text.replace(stand_in, "another")).status_code == 200
    assert project.file.read_text() == f"{JOB}    headers: {{Authorization: another}}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_saving_keeps_the_encoding_and_each_line_its_end(client, project, encoding):
    written = f"\n# Café \u202e\r\n{JOB}"
    editor = Editor(client, project, written.encode(encoding))
    assert editor.send(f"{editor.text}workers: 1\n".replace("\n", "\r\n")).status_code == 200
    assert project.file.read_bytes() == f"{written}workers: 1\n".encode(encoding)


@pytest.mark.parametrize(
    "text",
    [
        JOB.replace("output: out", "output: ../elsewhere"),
        JOB.replace("output: out", "output: ${env:HOME}"),
        f"{JOB}metrics: ~/figures\n",
        f"{JOB}    each: {{file: ../list.txt}}\n",
        f"{JOB}  - {{name: more, kind: files, paths: ['../*.txt']}}\n",
        f"{JOB}  - {{name: more, kind: database, url: 'sqlite:///../shop.db', table: t}}\n",
    ],
)
def test_a_path_outside_the_root_is_refused_unread(client, project, text):
    (project.folder.parent / "list.txt").write_text(SECRET)
    reply = Editor(client, project, JOB).send(text)
    assert "inside the workspace" in reply.text and project.file.read_text() == JOB


@pytest.mark.parametrize("keys", ["kind: files", "kind: archive, provider: files"])
def test_a_folder_with_a_link_that_leads_out_of_the_root_is_refused(client, project, keys):
    (outside := project.folder.parent / "private.warc").write_text(SECRET)
    (papers := project.folder / "papers").mkdir()
    (papers / "own.warc").write_text("Mine")
    (papers / "link.warc").symlink_to(outside)
    editor, text = Editor(client, project, JOB), f"{JOB}  - {{name: more, {keys}, paths: papers}}\n"
    for reply in (editor.send(text), editor.send(text, "try")):
        assert "leads out of the workspace" in reply.text and project.file.read_text() == JOB
    assert "leads out of the workspace" in client.submit("/research/new", question="Why?", seeds="papers").text
    assert not list(project.folder.glob("*-report"))
    (papers / "link.warc").unlink()
    assert editor.send(text).status_code == 200 and project.file.read_text() == text


def test_a_key_that_is_written_in_the_job_is_hidden_in_the_addresses_that_runs_recorded(client, project, serve):
    server = serve({"*": as_json({"items": [{"id": 1}]})})
    closed = serve({"*": Answer("No", 403)})
    params = {"api_key": f"{SECRET}+/=", "sort_key": "fetched_at"}
    project.write(api(server.url + "/", params=params), api(f"{closed.url}/{'x' * 72}", params=params)).run(expect=None)
    assert SECRET in project.rows("blockers")[0]["url"]
    table, urls = (client.get("/data", params={"c": "out", "table": name, "all": 1}) for name in ("", "urls"))
    row, why = (client.get(Selector(each.text).css("tbody a::attr(href)").get()) for each in (table, urls))
    for reply in (table, urls, row, why, client.get("/collection?c=out")):
        assert reply.status_code == 200 and "api_key=~hidden" in reply.text and SECRET[:6] not in reply.text
    assert Selector(why.text).css("main .badge::text").get() == "Collected" and "sort=fetched_at" in table.text
    assert "the file has it too" in table.text


def test_a_page_that_is_not_the_one_shown_is_not_pointed_at(client, project, serve):
    server = serve({"/": shop({"Lamp": 1, "Rug": 2})})
    project.write(site(f"{server.url}/?api_key={SECRET}", max_depth=0)).run()
    opened = client.get("/job?c=out").text
    shown, editor = (
        Selector(opened).css("[name=shown]::attr(value)").get(),
        Editor(client, project, project.file.read_text()),
    )
    pointing = {"do": "point", "value": 8, "purpose": "rows", "shown": shown}
    assert SECRET not in opened and "rows: .product" in editor.send(editor.text, **pointing).text
    server.routes["/"] = shop({"Jug": 3, "Lamp": 1, "Rug": 2})
    project.run()
    assert "point again" in editor.send(editor.text, **pointing).text


def test_a_source_with_no_selectors_shows_its_page_before_and_after_too(client, project, serve):
    server = serve({"/": shop({"Old lamp": 1})})
    project.write(site(f"{server.url}/?api_key={SECRET}", max_depth=0)).run()
    server.routes["/"] = shop({"New rug": 2})
    project.run()
    project.run()
    opened = client.get("/job/repair?c=out&source=s0").text
    before, after = (client.get(each).text for each in Selector(opened).css("iframe::attr(src)").getall())
    assert "Old lamp" in before and "New rug" in after and "Accept" not in opened and SECRET not in opened


def test_a_new_job_takes_no_other_file_or_output(client, project):
    project.file.write_text(JOB)
    for text, cause in ((JOB.replace("test", "job"), "job.yaml already"), (JOB, "would be mixed")):
        reply = client.submit("/job/change", text=text, do="save")
        assert reply.status_code == 400 and cause in reply.text and text in reply.text
    assert [path.name for path in project.folder.glob("*.yaml")] == ["job.yaml"] and project.file.read_text() == JOB


def test_code_is_not_loaded_to_check_or_save_and_trying_asks_first(client, project):
    (project.folder / "mine.py").write_text(f"open({str(project.folder / 'loaded')!r}, 'w')")
    editor = Editor(client, project, f"{JOB}settings: {{ITEM_PIPELINES: {{mine.Pipe: 1}}, MY_TOKEN: {SECRET}}}\n")
    for reply in (editor.send(editor.text, "try", value="forged"), client.submit("/run", c="out")):
        assert "This job runs code" in reply.text and "mine.Pipe" in reply.text and SECRET not in reply.text
    assert editor.send(editor.text).status_code == 200 and not (project.folder / "loaded").exists()


def test_code_that_is_taken_for_a_secret_is_asked_about_all_the_same(client, project):
    project.file.write_text(
        f"{JOB}# token: settings: {{ADDONS: {{a.B: 1}}, X\nsettings: {{ADDONS: {{a.B: 1}}, X: 1}}\n"
    )
    assert "This job runs code" in client.submit("/run", c="out").text


def test_a_job_that_was_broken_elsewhere_opens_at_its_mistake(client, project, serve):
    project.write({"kind": "site", "urls": [serve({}).url]}).run(expect=None)
    sound = project.file.read_text()
    editor = Editor(client, project, sound.replace("workers: 1", "workers: a: b"))
    assert 'data-line="3"' in editor.send(editor.text, "check").text
    assert editor.send(sound).status_code == 200 and project.file.read_text() == sound


@pytest.mark.parametrize("name", ["site", "listing", "api", "database", "files", "research"])
def test_an_example_opens_with_no_mistake(client, name):
    page = Selector(client.get("/jobs/draft", params={"example": name}).text)
    assert page.css("#mistakes .bad").getall() == [] and page.css("#mistakes .good")


@pytest.mark.parametrize(
    "text",
    [
        "a:  # one\n  b: 1  # two\n  c:\n    d: x\n\n# three\ne: 2\n",
        "a: {b: 1, c: {d: x}}  # one two three\ne: 2",
        '{"a": {"b": 1, "c": {"d": "x"}},\n\t"e": 2}',
    ],
)
def test_members_are_changed_in_any_layout(text):
    job = JobText(text)
    job.put(("a", "c", "new"), {"css": "a: ${b}", "n": 1})
    job.put(("a", "c", "d"), None)
    job.rename(("a", "b"), "no #1")
    job.put(("e",), ["p", "q"])
    assert job.get(()) == {"a": {"no #1": "1", "c": {"new": {"css": "a: $${b}", "n": "1"}}}, "e": ["p", "q"]}
    assert all(word in job.text for word in re.findall("one|two|three", text))


def test_a_change_that_an_anchor_would_spread_is_refused():
    job = JobText("a: &shared\n  b: 1\nc: *shared\n")
    with pytest.raises(DcrawlError, match="something else too"):
        job.put(("c", "d"), "x")


def _pointed(html, *clicks):
    page, builder = html_page(html, "http://example.test/"), SiteBuilder(JOB, 0)
    for purpose, css in clicks:
        builder.point(page, elements_of(page.node.root).index(page.node.css(css)[0].root), purpose)
    return [row.values for row in builder.table(page).rows], builder


def test_pointing_at_cells_makes_a_table_of_their_columns():
    rows = "".join(f"<tr><td>Boat {n}<td>{n}00<td id=c{n}>{'late' * (n != 2)}" for n in (1, 2, 3))
    html = f"<table><tr><th>Name<th>Length<th>Remark{rows}</table>"
    table, _ = _pointed(html, ("rows", "td"), ("text", "td"), ("text", "td + td"), ("text", "#c3"))
    assert table == [{"name": f"Boat {n}", "length": n * 100, "remark": None if n == 2 else "late"} for n in (1, 2, 3)]


def test_a_row_that_lacks_a_field_does_not_get_its_neighbour():
    cards = '<div class="card"><span class="maker">Ash</span><span class="town">Rye</span></div>' * 2
    html = f'<main>{cards}<div class="card"><span class="town">Deal</span></div></main>'
    table, _ = _pointed(html, ("rows", ".maker"), ("text", ".maker"), ("text", ".town"))
    assert table[1:] == [{"maker": "Ash", "town": "Rye"}, {"maker": None, "town": "Deal"}]


def test_with_no_rows_the_page_is_the_record_and_its_key_follows_its_field():
    table, builder = _pointed("<h1>Tides</h1><time datetime=2020-03-04>then</time>", ("text", "h1"), ("text", "time"))
    assert [list(map(str, row.values())) for row in table] == [["Tides", "2020-03-04"]]
    builder.set("key", "title")
    builder.change_field(0, "name", "heading")
    builder.change_field(0, "type", "list")
    with pytest.raises(DcrawlError, match="built-in column"):
        builder.change_field(0, "name", "key")
    builder.remove_field(1)
    source = yaml.safe_load(builder.text)["sources"][0]
    assert (source["key"], source["fields"]) == ("heading", {"heading": {"css": "h1", "type": "list"}})
    builder.remove_field(0)
    assert builder.text == JOB


def test_rows_with_no_key_that_a_run_makes_one_record_are_warned_of(client, project, serve):
    server = serve({"/": shop({"Lamp": 1, "Rug": 2, "Jug": 2})})
    project.write(site(server.url + "/", max_depth=0, rows=".product", fields={"price": ".price"})).run(expect=None)
    assert "these 3 give 2" in client.get("/job?c=out").text
    keys = Selector(client.get("/data?c=out").text).css("tbody a::text").getall()
    assert [len(key) for key in keys] == [9, 9]  # Their hashes, cut short.
