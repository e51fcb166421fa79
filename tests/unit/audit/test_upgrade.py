"""A change in dcrawl, or in the job's `extract`, is no change in the page."""

import shutil
import sys
from dataclasses import replace

import pytest
from support.museum import QUOTE, URL, article, as_released, museum_for, routes, write_job
from support.over_time import serving
from support.pages import page
from support.project import site
from support.web import Answer, as_json, as_xml

import dcrawl
from dcrawl import version
from dcrawl.extract.datasets import fields
from dcrawl.protocols.services import feeds

NOTHING = {"new": 0, "changed": 0, "deleted": 0}


@pytest.fixture
def museum(project):
    with museum_for(as_released(project)) as server:
        yield server


@pytest.fixture
def upgrade(monkeypatch):
    """Makes the code another build, as another Python does."""

    def to_next():
        monkeypatch.setattr(sys, "version", f"{sys.version} ")
        version.build_id.cache_clear()

    yield to_next
    version.build_id.cache_clear()


def counts(project, *names):
    return {name: project.run_json["counts"][name] for name in names or NOTHING}


def assert_no_change(project, *since):
    assert counts(project) == NOTHING
    assert project.ask("diff", "--exit-code", *since)["changes"] == []


def current(project, **options):
    rows = dcrawl.open(project.out).documents(**options).itertuples()
    return {row.url.rpartition("/")[2]: row for row in rows if row.source != "app"}


def test_an_unchanged_site_shows_no_change_and_gets_no_rows(project, museum):
    stored = len(project.rows("documents"))
    assert project.verify()["checked"]["quotes"] == 1
    with serving({"/": as_json({})}) as webhook:
        project.file.write_text(f"{project.file.read_text()}webhook: {webhook.url}/\n")
        project.env["no_proxy"] = webhook.host
        project.run()
    assert b"0 new, 0 changed, 0 deleted" in webhook.visits[0].body
    assert_no_change(project)
    assert project.blocker["type"] == "consent"  # which the release took for a page
    assert [visit.path for visit in museum.pages if "if-none-match" in visit.headers] == ["/tagged"]
    assert len(project.rows("documents")) == stored and project.verify()["checked"]["quotes"] == 1

    museum.routes["/hall"] = article("Hall", 6)
    project.run()
    [change] = project.ask("diff", expect=0)["changes"]
    assert (change["removed"], change["added"]) == (["Entry costs 5 euros."], ["Entry costs 6 euros."])


def test_a_page_that_changed_across_the_upgrade_shows_only_that(project, museum):
    museum.routes |= routes(price=6)
    project.run()
    changes = project.ask("diff")["changes"]
    pages = {each["name"].removeprefix(URL): (each["removed"], each["added"]) for each in changes[:-1]}
    assert pages.pop("/shop")[1] == ["- mug 6 euros"] and changes[-1]["fields"] == {"about": ["5 euros", "6 euros"]}
    edit = ["Entry costs 5 euros."], ["Entry costs 6 euros."]
    assert pages == dict.fromkeys(["/tagged", "/same", "/hall", "/print", "/news"], edit)
    assert counts(project) == NOTHING | {"changed": 7} and "visitors" not in report_of_changes(project)


def report_of_changes(project):
    return (project.out / "report.html").read_text().partition(">Changes<")[2].partition("<h2")[0] or pytest.fail()


def test_other_extract_keys_give_new_versions_that_are_no_changes(project, museum):
    before = project.last_run.name
    write_job(project, extract={"markdown": True, "drop": ["ol"]})
    assert "reread" in project.run().stderr
    assert_no_change(project, "--since", before)
    documents = current(project)
    assert {"hall", "print"} - documents.keys() and documents.pop("consent").version == 1
    assert {row.change for row in documents.values()} == {"reread"} and all(row.markdown for row in documents.values())
    assert {"", "saved", "news", "hours.csv", "cellar.rtf", "tagged", "same", "aside"} < documents.keys()
    assert "10⁶" in documents["same"].text.replace("^6", "⁶") and "Buy a ticket" not in documents["same"].text
    assert QUOTE not in documents["same"].text and project.verify()["checked"]["quotes"] == 1
    assert "latest version" not in project.dcrawl("gate", project.out, expect=None).stdout
    project.run()
    assert counts(project, "documents") == {"documents": 0}


def test_a_page_that_changed_along_with_the_keys_is_changed_and_one_that_they_leave_alone_gets_no_row(project):
    with serving({"/a": article("A"), "/b": article("B"), "/c": page("C")}) as server:
        source = site(*(server.url + path for path in server.routes))
        project.write(source).run()
        server.routes["/b"] = article("B", 6)
        project.write(source | {"extract": {"drop": ["ol"]}}).run()
    assert {name: row.change for name, row in current(project).items()} == {"a": "reread", "b": "changed", "c": "new"}
    [change] = project.ask("diff")["changes"]
    assert (change["removed"], change["added"]) == (["Entry costs 5 euros."], ["Entry costs 6 euros."])


def test_a_duplicate_stays_one_when_only_its_original_is_read_again(project):
    with serving({"/a": article("A"), "/b": article("A")}) as server:
        project.write(site(f"{server.url}/a"), site(f"{server.url}/b")).run()
        project.write(site(f"{server.url}/a", extract={"markdown": True}), site(f"{server.url}/b")).run()
    assert {name: row.version for name, row in current(project).items()} == {"a": 2}


def test_copies_of_the_releases_documents_are_duplicates(project, museum):
    project.run()
    museum.routes |= {"/hall/2": article("Hall"), "/tagged/2": article("Tagged"), "/same/2": museum.routes["/same"]}
    project.write(site(f"{URL}/hall/2", f"{URL}/tagged/2", f"{URL}/same/2")).run()
    assert [row["duplicate_kind"] for row in project.rows("documents")[-3:]] == ["exact", "near", "exact"]


def test_a_replay_gives_todays_text(project, museum):
    write_job(project, "pages", "shop", "news", "copies").dcrawl("replay", project.file, "-o", "again")
    project.out = project.folder / "again"
    assert museum.visits == [] and "1. Buy a ticket." in current(project)["tagged"].text
    project.verify()


def test_without_the_earlier_body_a_page_counts_as_changed_and_the_run_says_why(project, museum):
    shutil.rmtree(project.out / "warc")
    assert "earlier bodies of some pages cannot be read" in write_job(project, "news").run().stderr
    assert counts(project)["changed"] == 1 and "dcrawl recover" in project.dcrawl("diff", project.out, expect=1).stderr
    project.dcrawl("recover", project.out, expect=3)
    assert len(project.ask("diff")["changes"]) == 1


def test_records_that_a_later_build_reads_otherwise_are_no_changes(project, upgrade, monkeypatch):
    def listing(price):
        return page("Shop", body=f"<li><b>mug</b><i>white</i><u>{price}</u><li><b>map</b><i>folded</i><u>1</u>")

    def louder(*arguments, pick=fields.pick_rows):
        return [
            replace(row, data=row.data | {"kind": kind}, values=row.values | {"kind": kind})
            for row in pick(*arguments)
            for kind in [row.data["kind"].upper()]
        ]

    with serving({"/": listing(5)}) as server:
        keyless = site(server.url, rows="li", fields={"sku": "b", "kind": "i", "price": "u"})
        project.write(keyless | {"key": "sku"}, keyless).run()
        upgrade()
        monkeypatch.setattr(fields, "pick_rows", louder)
        server.routes["/"] = listing(6)
        project.run()
    later = {name: [row["change"] for row in project.rows(f"records/{name}")[2:]] for name in ("s0", "s1")}
    assert later == {"s0": ["changed", "reread"], "s1": ["new", "reread"]}
    records = [each for each in project.ask("diff")["changes"] if each["table"] != "documents"]
    assert [(each["change"], each["fields"]) for each in records] == [("changed", {"price": ["5", "6"]}), ("new", {})]
    assert dcrawl.open(project.out).records("s0").kind.tolist() == ["WHITE", "FOLDED"]


def test_entries_that_a_later_build_reads_otherwise_are_no_changes(project, upgrade, monkeypatch):
    def feed(*names):
        items = "".join(f"<item><guid>{name}</guid><title>{name}</title></item>" for name in names)
        return as_xml(f"<rss version='2.0'><channel>{items}</channel></rss>")

    def louder(*arguments, read=feeds.read_feed):
        entries, problem = read(*arguments)
        return [replace(entry, title=entry.title.upper()) for entry in entries], problem

    with serving({"/": feed("old")}) as server:
        project.write({"kind": "feed", "urls": [server.url]}).run()
        upgrade()
        monkeypatch.setattr(feeds, "read_feed", louder)
        server.routes["/"] = feed("fresh", "old")
        project.run()
    assert counts(project, "new", "changed", "reread") == {"new": 1, "changed": 0, "reread": 1}


def test_an_echoed_secret_is_no_change_and_is_not_shown(project, upgrade):
    secret = project.env["TOKEN"] = "a-long-secret-token"

    def echo(price):
        return lambda visit: Answer(article("A", price).body.replace("Entry", f"Entry for {secret}"))

    with serving({"/": echo(5)}) as server:
        project.write(site(server.url, headers={"X-Token": "${TOKEN}"})).run()
        for price, changed in ((5, 0), (6, 1)):
            upgrade()
            server.routes["/"] = echo(price)
            project.run()
            assert counts(project)["changed"] == changed
    assert secret not in (shown := project.dcrawl("diff", project.out).stdout) and "6 euros" in shown


def test_a_build_is_another_when_any_of_its_files_or_libraries_is(tmp_path, monkeypatch):
    weights = tmp_path / "dcrawl" / "extract" / "weights.json"
    weights.parent.mkdir(parents=True)
    monkeypatch.setattr(version, "__file__", str(tmp_path / "dcrawl" / "version.py"))
    monkeypatch.syspath_prepend(tmp_path)
    builds = []
    for step in (weights.touch, weights.touch, lambda: weights.write_text("1"), (tmp_path / "lxml-9.dist-info").mkdir):
        step()
        builds.append(version.build_id.__wrapped__())
    assert builds[0] == builds[1] and len(set(builds)) == 3


def test_a_local_file_is_read_again_for_other_keys_and_is_no_change(project):
    (project.folder / "hall.html").write_text(article("Hall").body)
    source = {"kind": "files", "paths": ["hall.html"]}
    project.write(source).run()
    project.write(source, extract={"markdown": True}).run()
    assert_no_change(project)
    [row] = current(project).values()
    assert row.change == "reread" and row.markdown
