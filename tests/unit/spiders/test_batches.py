"""A reply's records give the same rows however they are cut into batches, and are committed all or none."""

import pytest
from support.project import api, site
from support.web import Answer, as_json

from dcrawl.crawl.run import changes
from dcrawl.crawl.spiders import records
from dcrawl.spooling import lists
from dcrawl.spooling.files import SpoolError
from dcrawl.store.tables import parts


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(lists, "BATCH", 3)
    monkeypatch.setattr(lists.in_batches, "__defaults__", (3,))
    monkeypatch.setattr(changes, "MOST_HELD", 2)


def history(project, table="s0"):
    rows = project.rows(f"records/{table}")
    return sorted((row["key"], row["version"], row["change"]) for row in rows)


def test_repeated_keys_changes_and_deletions_across_batches(serve, project, monkeypatch):
    monkeypatch.setattr(parts, "_CHUNK_BYTES", 1)
    monkeypatch.setattr(parts, "PART_BYTES", 2000)
    items = [{"id": number, "lines": [{"sku": "a"}]} for number in range(8)]
    items += [{"id": 0, "lines": [{"sku": letter} for letter in "bcdef"]}, items[1]]
    server = serve({"/api": lambda visit: as_json({"items": items})})
    project.write(api(f"{server.url}/api", children={"lines": {"records": "lines", "key": "sku"}})).run()
    first = [("0", 1, "new"), ("0", 2, "changed"), *((str(number), 1, "new") for number in range(1, 8))]
    assert history(project) == first
    assert project.keys("s0__lines") == [*(f"0/{each}" for each in "bcdef"), *(f"{n}/a" for n in range(1, 8))]

    items[:] = [items[8], *items[1:6], {"id": 6, "lines": []}]
    project.run()
    assert history(project) == sorted([*first, ("6", 2, "changed"), ("7", 2, "deleted")])
    assert [key for key, _, change in history(project, "s0__lines") if change == "deleted"] == ["6/a", "7/a"]
    assert project.verify()


def test_an_alert_keeps_every_batch_of_a_page_out(serve, project):
    def listing(price):
        rows = "".join(f"<li><b>{number}</b><i class={price}>{number}</i></li>" for number in range(20))
        return Answer(f"<title>Boats</title><ul>{rows}</ul>")

    server = serve({"/": listing("price")})
    project.write(site(f"{server.url}/", rows="li", key="name", fields={"name": "b", "price": ".price"})).run()
    server.routes["/"] = listing("cost")
    project.run(expect=3)
    assert sorted(int(row["price"]) for row in project.rows("records/s0")) == list(range(20))
    project.run("--accept")
    assert {row["price"] for row in project.by_key().values()} == {None} and len(project.keys()) == 40


@pytest.mark.parametrize("error", [SpoolError("the disk is full"), RuntimeError("a fault")], ids=["full", "fault"])
def test_a_failure_between_two_batches_loses_and_deletes_nothing(serve, project, monkeypatch, error):
    def first_only(reads):
        yield next(lists.in_batches(reads))
        raise error

    server = serve({"/api": lambda visit: as_json({"items": [{"id": n, "at": len(server.pages)} for n in range(8)]})})
    project.write(api(f"{server.url}/api")).run()
    with monkeypatch.context() as patch:
        patch.setattr(records, "in_batches", first_only)
        project.run(expect=1)
    blockers = [row["type"] for row in project.rows("blockers")]
    assert len(project.keys()) == 8 and blockers == ([] if isinstance(error, SpoolError) else ["processing_error"])
    project.run()
    assert [row["data"].count('"at":3') for row in project.by_key().values()] == [1] * 8
    assert "deleted" not in {change for *_, change in history(project)}
