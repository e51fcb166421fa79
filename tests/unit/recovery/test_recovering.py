"""`dcrawl recover` on each kind of damage to an unsigned folder."""

import json
import shutil

import pytest
from support import damage
from support.damage import SECRET, TABLES, cut, flip, garble, lost, parts, recover, remove, rows, runs
from support.listings import card, listing
from support.over_time import traces
from support.pages import page, words
from support.web import Answer, as_json

NEWS = ("new", "changed", "deleted", "reread", "duplicates")


def news(project):
    project.run()
    return {name: count for name in NEWS if (count := project.run_json["counts"][name])}


def remove_all(project, *patterns):
    for path in [path for pattern in patterns for path in project.out.glob(pattern)]:
        remove(path)


def test_a_sound_folder_is_left_as_it_is(mine):
    before = mine.fingerprint()
    assert "nothing was changed" in mine.dcrawl("recover", mine.out).stdout
    assert mine.fingerprint() == before


def test_state_and_all_rows_come_back_as_they_were_without_a_request(mine, whole, server):
    remove_all(mine, "state", "documents", "records/*/2*", "datapackage.json", "report.html")
    flip(parts(mine, "ledger")[0])
    cut(parts(mine, "ledger")[1])
    garble(parts(mine, "ledger")[3])
    remove(parts(mine, "blockers")[1])
    report = recover(mine)
    assert report["lost"] == [] and server.visits == [] and len(report["set_aside"]) == 3
    for table in TABLES:
        to_the_second = ["blocked_at"] * (table == "blockers")
        assert rows(mine, table, *to_the_second) == rows(whole, table, *to_the_second), table
    for name in ("ledger.csv", "report.html"):
        assert (mine.out / name).read_bytes() == (whole.out / name).read_bytes()
    assert mine.verify()["not_checked"] == [] and mine.ask("status")["run_id"] == whole.ask("status")["run_id"]
    assert news(mine) == {} and "/staff" not in server.paths and traces(mine.out, SECRET) == []


def test_a_rebuilt_state_sees_what_changes_next(mine, server):
    for name in ("state.sqlite-wal", "flights", "progress.json", "catalog.json", "ledger.json"):
        (mine.out / "state" / name).write_text("garbage " * 999)
    cut(mine.out / "state/state.sqlite")
    recover(mine)
    server.routes |= {
        "/": page("Home", "/story", "/twin"),
        "/twin": page("Twin", text=words("tides True")),
        "/new": Answer(status=404),
        "/1": listing([card(1, amount="2.50", more='<a href="/p/1">see</a>')]),
        "/orders": lambda visit: as_json({"items": [] if visit.query["offset"] != "0" else [{"id": 9}]}),
    }
    before = {table: rows(mine, table) for table in TABLES}
    mine.run()
    added = {table: [row for row in rows(mine, table) if row not in before[table]] for table in TABLES}
    documents = {row["url"].removeprefix(server.url): row for row in added["documents"]}
    assert {path: row["change"] for path, row in documents.items()} == {
        "/twin": "new",
        "/new": "deleted",
        "/1": "changed",
    }
    assert documents["/twin"]["duplicate_of"].endswith("-2") and documents["/twin"]["pass"] == 3
    changes = {table: {(row["key"], row["change"]) for row in added[table]} for table in TABLES[4:] if added[table]}
    assert changes == {
        "records/shop": {("2", "deleted")},
        "records/orders": {("1", "deleted"), ("2", "deleted"), ("9", "new")},
        "records/orders__lines": {("1/a", "deleted"), ("2/a", "deleted")},
    }
    quote = " ".join(words("story").split()[10:19])
    assert mine.ask("claim", quote, "--doc", server.url + "/story", "--quote", quote)["n"] == 2


def test_files_from_before_a_redaction_bring_nothing_back(mine, server, tmp_path):
    earlier = shutil.copytree(mine.out, tmp_path / "backup")
    mine.dcrawl("redact", mine.out, server.url + "/behind", "--reason", "asked")
    word, wanted = words("Behind").split()[3], rows(mine, "documents")
    remove(mine.out / "state")
    shutil.copytree(earlier, mine.out, dirs_exist_ok=True)
    assert "dcrawl recover" in mine.run(expect=1).stderr
    report = recover(mine, expect=3)
    assert lost(report) == [("files", "runs")]
    assert {"ledger.csv", "state/state.sqlite"} < set(report["deleted"]) and traces(mine.out, word) == []
    assert rows(mine, "documents") == wanted and mine.verify()["not_checked"] == []


@pytest.mark.parametrize("more", [[], ["runs/*"]], ids=["state", "and all runs"])
def test_a_redaction_outlasts_the_state(mine, server, more):
    remove_all(mine, "state", *more)
    if not more:
        mine.dcrawl("replay", mine.file, "-o", "new")
        remove(mine.out)
        (mine.folder / "new").rename(mine.out)
        remove_all(mine, "state", "urls/2*")
    recover(mine, expect=3)
    assert news(mine) == {} and "/staff" not in server.paths and traces(mine.out, SECRET) == []


def test_a_later_redaction_takes_what_was_set_aside(mine, server):
    flip(parts(mine, "documents")[1])
    [kept] = recover(mine)["set_aside"]
    assert (mine.out / kept).is_file() and mine.verify()
    mine.dcrawl("redact", mine.out, server.url + "/tides", "--reason", "asked")
    assert not (mine.out / "set-aside").exists()


def test_without_its_csv_the_ledger_loses_only_the_research(mine, whole):
    remove_all(mine, "ledger", "ledger.csv")
    assert [loss["kind"] for loss in recover(mine, expect=3)["lost"]] == ["claims", "claims"]
    assert rows(mine, "ledger") == [row for row in rows(whole, "ledger") if row["claim_id"][0] in "CB"]
    mine.verify()


def test_urls_come_back_from_the_warc_and_what_does_not_is_counted(mine, whole):
    def asked(project):
        names = ("run_id", "source", "pass", "url", "redirect_to", "reason", "warc_file", "warc_offset")
        return sorted(str([row[name] for name in names]) for row in rows(project, "urls") if row["warc_file"])

    remove_all(mine, "urls")
    report = recover(mine, expect=3)
    assert asked(mine) == asked(whole) and lost(report) == [("cells", "urls"), ("rows", "urls")]
    counted = sum(int(loss["message"].split()[0]) for loss in report["lost"] if loss["kind"] == "rows")
    assert counted == len(rows(whole, "urls")) - len(rows(mine, "urls"))


@pytest.mark.parametrize("spoil", [remove, cut, flip])
def test_rows_outlast_their_warc_records_and_are_named(mine, whole, spoil):
    spoil(warc := parts(mine, "warc")[0])
    [loss] = recover(mine, expect=3)["lost"]
    assert (loss["kind"], loss["path"]) == ("replies", f"warc/{warc.name}")
    checked = mine.verify()
    assert checked["checked"]["rows"] == whole.verify()["checked"]["rows"] - len(loss["rows"])
    assert len(checked["not_checked"]) == bool(loss["rows"]) and rows(mine, "documents") == rows(whole, "documents")
    assert any(record["Content-Type"] == "application/x-lost" for record in mine.warc())
    assert spoil is flip or len(loss["rows"]) > 10


def test_rows_that_cannot_be_rebuilt_are_named_and_collected_again(mine, whole):
    remove_all(mine, "warc", "documents/2*", "records/orders/2*")
    report = recover(mine, expect=3)
    named = {row["id"] for loss in report["lost"] if loss["kind"] == "rows" for row in loss["rows"]}
    gone = {row["doc_id"] for row in rows(whole, "documents")} - {row["doc_id"] for row in rows(mine, "documents")}
    assert gone < named and len(named - gone) == 4
    [claim] = [row["id"] for loss in report["lost"] if loss["kind"] == "claims" for row in loss["rows"]]
    assert [problem.split()[2] for problem in mine.ask("verify", expect=1)["problems"]] == [claim]
    mine.dcrawl("withdraw", mine.out, claim, "--reason", "its source is lost")
    mine.verify()
    mine.run()

    def current(project):
        query = "SELECT text FROM documents UNION ALL SELECT key || day FROM orders ORDER BY ALL"
        return project.ask("sql", query)

    [lacking] = [row for row in current(whole) if row not in current(mine)]
    assert lacking["text"].startswith(words("Lamp 3"))  # The shop no longer leads to it.
    assert len({row["claim_id"] for row in rows(mine, "ledger")}) == len(rows(mine, "ledger"))


def test_manifests_are_restored_byte_for_byte(mine, whole):
    remove(mine.out / "state")
    flip(runs(mine)[1] / "manifest.json")
    remove(runs(mine)[3] / "manifest.json")
    assert recover(mine)["lost"] == []
    for old, new in zip(runs(whole), runs(mine), strict=False):
        assert (old / "manifest.json").read_bytes() == (new / "manifest.json").read_bytes()


@pytest.mark.parametrize("more", [[], ["state"]], ids=["alone", "with the state"])
def test_a_lost_run_folder_costs_its_reports(mine, whole, more):
    for path in [*runs(mine)[1:3], *map(mine.out.joinpath, more)]:
        remove(path)
    assert lost(recover(mine, expect=3)) == [("files", "runs")]
    assert mine.verify()["not_checked"] == [] and rows(mine, "ledger") == rows(whole, "ledger")
    assert mine.ask("diff") == whole.ask("diff")
    assert json.loads((runs(mine)[1] / "run.json").read_text())["job"]["claim"] == 1


def test_a_merged_part_comes_back_and_so_does_a_lost_compaction(mine, whole):
    mine.dcrawl("compact", mine.out)
    remove_all(mine, "state", "documents/2*", "records/shop/2*")
    remove(mine.last_run / "manifest.json")
    recover(mine)
    for table in TABLES:
        assert rows(mine, table) == rows(whole, table)
    mine.verify()
    remove(parts(mine, "ledger")[0])
    assert recover(mine)["lost"] == [] and rows(mine, "ledger") == rows(whole, "ledger")


@pytest.mark.parametrize("is_redacted_first", [True, False])
def test_merged_parts_that_a_backup_brings_back_keep_nothing_that_is_redacted(mine, server, is_redacted_first):
    backup, word = shutil.copytree(mine.out / "documents", mine.folder / "backup"), words("Behind").split()[3]
    mine.dcrawl("compact", mine.out)
    steps = [
        lambda: shutil.copytree(backup, mine.out / "documents", dirs_exist_ok=True),
        lambda: mine.dcrawl("redact", mine.out, server.url + "/behind", "--reason", "asked"),
    ]
    for step in steps[:: -1 if is_redacted_first else 1]:
        step()
    if is_redacted_first:
        report = recover(mine)
        assert {each["damage"] for each in report["mended"]} == {"merged into another part"}
    assert (
        traces(mine.out, word) == []
        and len(parts(mine, "documents")) == 1
        and not mine.out.joinpath("set-aside").exists()
    )
    mine.verify()


def test_a_csv_from_before_it_was_turned_off_is_set_aside(project, serve):
    source = damage.api(
        serve({"/api": lambda visit: as_json({"items": [{"id": visit.at}]})}).url + "/api", deletions=False
    )
    project.write(source).run()
    earlier = (project.out / "ledger.csv").read_bytes()
    project.write(source, ledger_csv=False).run()
    (project.out / "ledger.csv").write_bytes(earlier)
    [copy] = recover(project)["set_aside"]
    assert (project.out / copy).read_bytes() == earlier and not (project.out / "ledger.csv").exists()
    project.verify()


def test_rows_and_versions_follow_a_change_of_fields(project, serve):
    server = serve({"/1": listing([1, 2]), "/api": as_json({"items": [{"id": 1, "n": "7"}]})})

    def write(fields, kind):
        rows_of = {"max_depth": 0, "rows": ".product", "fields": fields}
        sources = [damage.site(server.url + "/1", **rows_of, **key) for key in ({}, {"key": "id"})]
        return project.write(*sources, damage.api(server.url + "/api", fields={"n": {"path": "n", "type": kind}}))

    write({"id": ".id", "name": "h2"}, "string").run()
    write({"id": ".id", "price": {"css": ".price", "type": "float"}}, "int").run()
    before = [rows(project, f"records/s{n}") for n in range(3)]
    remove_all(project, "state", "records")
    recover(project)
    for number, wanted in enumerate(before):
        assert rows(project, f"records/s{number}") == wanted
    assert before[0][0]["price"] and news(project) == {}


def test_a_fetched_page_and_a_secret_come_back_as_they_were(project, serve):
    token = "sesame-4815162342"
    server = serve({"/": page("Home", text=f"{words(1)} You sent {token}."), "/one": page("One")})
    project.env["TOKEN"] = token
    project.write(damage.site(server.url + "/", headers={"X-Token": "${TOKEN}"})).run()
    project.dcrawl("fetch", project.out, server.url + "/one", "--allow-private", server.host, "--delay", 0)
    wanted = rows(project, "documents")
    remove_all(project, "state", "documents")
    assert recover(project)["lost"] == [] and rows(project, "documents") == wanted
    assert len(wanted) == 2 and traces(project.out, token) == [] and news(project) == {}
