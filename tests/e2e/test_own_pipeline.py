"""A pipeline of the user's own, beside a job file."""

import json

from support.pages import page
from support.project import ROOT, Project, site
from support.scrapy_project import manual_blocks
from support.web import as_json

WATCHER = """
class Watcher:
    def process_item(self, item):
        if hasattr(item, "values"):
            print(item.key, item.deleted, item.data and item.data["name"])
        return item
"""


def shelf(*products):
    rows = (f'<p class="product"><b>{name}</b><i>{price}</i></p>' for name, price in products)
    return page("Shelf", body="".join(rows))


def test_the_manuals_pipeline_changes_and_drops_records_and_a_late_one_sees_only_news(serve, project, tmp_path):
    server = serve({"/": shelf(("oak chair", 40), ("display piece", "ask"), ("pine desk", 90))})
    fields = {"name": "b", "price": {"css": "i", "type": "int"}}
    project.write(
        site(server.url + "/", rows=".product", key="name", fields=fields),
        settings={"ITEM_PIPELINES": {"tidy.Tidy": 300, "watcher.Watcher": 750}},
    )
    (project.folder / "tidy.py").write_text(manual_blocks("job-file.md", "python")[0])
    (project.folder / "watcher.py").write_text(WATCHER)
    del project.env["PYTHONPATH"]
    assert project.run(cwd=tmp_path).stdout == "oak chair False oak chair\npine desk False pine desk\n"

    server.routes["/"] = shelf(("oak chair", 45), ("display piece", "ask"), ("pine desk", 90))
    assert project.run(cwd=tmp_path).stdout == "oak chair False oak chair\n"
    stored = [(row["name"], row["price"], row["version"]) for row in project.rows("records/s0")]
    assert sorted(stored) == [("Oak Chair", 40, 1), ("Oak Chair", 45, 2), ("Pine Desk", 90, 1)]
    assert not project.rows("blockers")
    project.verify()


def test_an_apis_records_reach_it_typed_and_are_stored_as_they_are_without_it(serve, project, tmp_path):
    given = {
        "id": 1,
        "name": "é",
        "day": "2020-01-02",
        "at": "2020-01-02T03:00+01:00",
        "n": "x",
        "tags": ["a"],
        "f": 0.5,
    }
    kinds = {"name": "string", "day": "date", "at": "timestamp", "n": "int", "tags": "list", "f": "float", "no": "json"}
    fields = {name: {"path": name, "type": kind} for name, kind in kinds.items()}
    source = {"kind": "api", "url": serve({"/": as_json([given])}).url, "key": "id", "fields": fields}
    plain = Project(tmp_path / "plain").write(source)
    plain.run()
    project.write(source, settings={"ITEM_PIPELINES": {"watcher.Watcher": 300}})
    (project.folder / "watcher.py").write_text(WATCHER.replace("item.deleted,", "item.values,"))
    printed = project.run().stdout
    feed = tmp_path / "items.jsonl"
    fed = Project(tmp_path / "fed").write(source)
    fed.call("scrapy", "crawl", "api", "-a", f"config={fed.file}", "-o", feed, cwd=ROOT)
    item = json.loads(feed.read_text())
    assert (item["data"], item["values"]["day"], item["claim"]["record_type"]) == (given, "2020-01-02", "claim")
    assert "'day': datetime.date(2020, 1, 2)" in printed and "'n': None" in printed and printed.endswith(" é\n")
    for table, columns in {
        "records/s0": [*kinds, "data", "content_hash", "flags"],
        "ledger": ["evidence", "confidence"],
    }.items():
        [[ours], [theirs]] = (each.rows(table) for each in (project, plain))
        assert [ours[name] for name in columns] == [theirs[name] for name in columns]
