"""Child tables: the lists inside an API's records."""

import csv
import json

import pytest
from support.project import api
from support.web import as_json, as_xml

import dcrawl

LINES = {"lines": {"records": "lines", "key": "sku", "fields": {"qty": {"path": "qty", "type": "int"}}}}


def order(key, *skus, qty=1):
    return {"id": key, "lines": [{"sku": sku, "qty": qty} for sku in skus]}


def shop(serve, orders):
    return serve({"/": lambda visit: as_json({"items": orders}), "*": lambda visit: as_json({"id": visit.path})})


def current(project, source="s0__lines", folder=None):
    return sorted(dcrawl.open(folder or project.out).records(source)["key"])


def changes(project):
    rows = (row for row in project.rows("records/s0__lines") if row["run_id"] == project.last_run.name)
    return {row["key"]: (row["change"], row["version"], row["parent_key"]) for row in rows}


def test_children_follow_their_parents_through_changes_and_deletions(serve, project):
    orders = [order(1, "a", "b"), order(2, "a"), order(3, "a", "b"), order(4, "c")]
    project.write(api(shop(serve, orders).url, children=LINES)).run()
    assert current(project) == ["1/a", "1/b", "2/a", "3/a", "3/b", "4/c"]
    orders[:] = [order(1, "b", "c"), order(2, "a", qty=5), order(4, "c")]
    project.run()
    assert changes(project) == {
        "1/a": ("deleted", 2, "1"),
        "1/c": ("new", 1, "1"),
        "2/a": ("changed", 2, "2"),
        "3/a": ("deleted", 2, "3"),
        "3/b": ("deleted", 2, "3"),
    }
    assert project.by_key("s0__lines")["2/a"]["qty"] == 5
    project.run()
    assert changes(project) == {}
    orders.append(order(3, "b"))
    project.run()
    assert changes(project) == {"3/b": ("new", 3, "3")}
    project.verify()
    claims = [row for row in project.rows("ledger") if row["row_table"] == "records/s0__lines"]
    assert len({row["claim_id"] for row in claims}) == len(project.rows("records/s0__lines")) == 12


def test_no_two_children_share_a_key(serve, project):
    orders = [order("a", "b/c", "x", "x", "x#2", None), order("a/b", "c"), {"lines": [{"sku": "z"}]}, {"id": "bare"}]
    for each in orders[:1]:
        each["tags"] = ["red", "red", "blue"]
    project.write(api(shop(serve, orders).url, children={**LINES, "tags": {"records": "tags"}})).run()
    project.run()
    assert changes(project) == {}
    rows = project.rows("records/s0__lines")
    assert len(rows) == 7 and {"a/b%2Fc", "a/b/c", "a/x", "a/x#2", "a/x%232"} < set(current(project))
    assert {row["parent_key"] for row in rows} < set(project.keys())
    assert [json.loads(row["data"])["sku"] for row in rows if "no_key" in row["flags"]] == [None]
    assert sorted(row["data"] for row in project.rows("records/s0__tags")) == ['"blue"', '"red"', '"red"']


def test_a_child_table_is_added_later_exported_replayed_and_gives_inputs(serve, project):
    server = shop(serve, [order(1, "a", "b", qty="many")])
    project.write(api(server.url)).run()
    children = {"lines": {**LINES["lines"], "fields": {"sku": "sku", **LINES["lines"]["fields"]}}}
    details = api(server.url + "/sku/{{value}}", records="@", each={"source": "s0__lines", "field": "sku"})
    project.write(api(server.url, children=children), details).run()
    assert project.keys("s1") == ["/sku/a", "/sku/b"]
    assert project.run_json["sources"]["s0"]["invalid_values"] == {"lines.qty": 2}
    project.dcrawl("export", project.out, "--format", "csv", "--table", "s0__lines", "-o", "lines.csv")
    with (project.folder / "lines.csv").open(encoding="utf-8-sig") as file:
        assert [(row["parent_key"], row["sku"]) for row in csv.DictReader(file)] == [("1", "a"), ("1", "b")]
    resources = json.loads((project.out / "datapackage.json").read_text())["resources"]
    assert "records-s0__lines" in [each["name"] for each in resources]
    project.dcrawl("export", project.out, "--format", "package", "-o", project.folder / "package")
    project.dcrawl("replay", project.file, "-o", project.folder / "again")
    assert current(project, folder=project.folder / "again") == ["1/a", "1/b"]


def test_a_redaction_takes_the_children_too(serve, project):
    server = shop(serve, [order(1, "private-sku")])
    project.write(api(server.url, children=LINES)).run()
    project.dcrawl("redact", project.out, server.url + "/", "--reason", "asked")
    assert project.rows("records/s0__lines") == []
    assert not [path for path in project.out.rglob("*") if path.is_file() and b"private-sku" in path.read_bytes()]
    project.verify()


def test_children_in_xml_without_fields_are_spread(serve, project):
    reply = as_xml('<orders><order id="1"><line sku="a"><qty>2</qty></line><line sku="b"/></order></orders>')
    children = {"lines": {"records": "line", "key": "@sku"}}
    project.write(api(serve({"/": reply}).url, records="order", key="@id", children=children)).run()
    frame = dcrawl.open(project.out).records("s0__lines")
    assert list(frame["key"]) == ["1/a", "1/b"] and frame["qty"][0] == "2"


@pytest.mark.parametrize(
    ("keys", "others", "message"),
    [
        ({"key": None}, [], "has `children`, which needs `key`"),
        ({"children": {"lines": {"records": "l", "fields": {"parent_key": "x"}}}}, [], "built-in column"),
        ({"children": {"../up": {"records": "l"}}}, [], "names a folder"),
        ({}, [api("http://127.0.0.1:1/", name="s0__LINES")], 'are named "s0__LINES"'),
    ],
)
def test_a_mistake_in_children_is_refused(project, keys, others, message):
    project.write(api("http://127.0.0.1:1/", **{"children": LINES, **keys}), *others)
    assert message in project.run(expect=2).stderr
