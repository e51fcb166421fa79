"""An API, a repository or a feed changes."""

import pytest
from support.listings import alerts, current
from support.project import api
from support.services import items, oai_list, oai_record, paged, repository, rss
from support.web import as_json

NAME = {"name": "name"}


def renamed(records, old="name", new="label"):
    return [{new if name == old else name: value for name, value in record.items()} for record in records]


@pytest.mark.parametrize(("member", "field"), [("name", "name"), ("id", "key")])
def test_a_renamed_member_is_an_alert(project, serve, member, field):
    records = items(25)
    project.write(api(serve({"/": paged(records)}).url, fields=NAME, paginate="page")).run()
    before = current(project, "name")
    records[:] = renamed(records, member)
    for _ in range(2):
        project.run(expect=3)
        assert ("drift", field) in alerts(project) and current(project, "name") == before
    project.verify()


def test_a_pass_that_would_delete_most_deletes_nothing_until_accepted(project, serve):
    records = items(2500)
    project.write(api(serve({"/": paged(records, 5000)}).url)).run()
    records[:] = items(1200) + items(3000, start=9000)
    for _ in range(2):
        assert "would delete 1,300 of 2,500 rows" in project.run(expect=3).stderr
        assert len(current(project, "key")) == 5500
    project.run("--accept")
    assert len(current(project, "key")) == 4200
    project.run()
    project.verify()


@pytest.mark.parametrize(("count", "left", "expect"), [(20, 10, {}), (9, 0, {}), (20, 0, {"max_deleted": None})])
def test_half_of_a_table_a_small_one_or_an_unguarded_one_may_go(project, serve, count, left, expect):
    records = items(count)
    project.write(api(serve({"/": paged(records, 50)}).url, expect=expect)).run()
    del records[left:]
    project.run()
    assert len(current(project, "key")) == left


def test_accept_holds_for_a_pass_that_takes_several_runs(project, serve):
    records = items(60)
    url = serve({"/": paged(records)}).url
    project.write(api(url, paginate="page")).run()
    del records[15:]
    project.run(expect=3)
    project.write(api(url, paginate="page", max_pages=2)).run("--accept", expect=3)
    project.run()
    assert len(current(project, "key")) == 15


def test_an_incremental_listing_is_asked_again_for_what_was_withheld(project, serve):
    records = [{**record, "day": "2020-01-01"} for record in items(12)]
    server = serve({"/": lambda visit: as_json({"items": [r for r in records if r["day"] > visit.query["after"]]})})
    incremental = {"start": "2019-01-01", "path": "day"}
    project.write(api(server.url, fields=NAME, params={"after": "{{since}}"}, incremental=incremental)).run()
    records += renamed({**record, "day": "2020-02-01"} for record in items(6, start=12))
    project.run(expect=3)
    project.run(expect=3)
    records[:] = renamed(records, "label", "name")
    project.run()
    project.run()
    assert [visit.query["after"] for visit in server.pages] == ["2019-01-01", *["2020-01-01"] * 3, "2020-02-01"]
    assert all(current(project, "name").values()) and len(project.rows("records/s0")) == 18


def test_runs_too_small_to_judge_add_up(project, serve):
    records = items(30)
    server = serve({"/": paged(records, 50)})
    project.write(api(server.url, fields=NAME, deletions=False)).run()
    for start, code in [(30, 0), (32, 0), (34, 3), (36, 3)]:
        records[:] = renamed(items(2, start))
        assert '"name" is filled in 0 of' in project.run(expect=code).stderr


def test_a_record_that_comes_twice_in_a_pass_keeps_its_numbers(project, serve):
    records = items(12)
    project.write(api(serve({"/": paged(records, 50)}).url, fields=NAME)).run()
    records[:] = [*renamed(items(12)), {"id": 0, "name": "Again"}, {"id": 1, "label": "Again"}]
    project.run(expect=3)
    versions = [(row["key"], row["version"]) for row in project.rows("records/s0") if row["key"] in "01"]
    assert sorted(versions) == [("0", 1), ("0", 2), ("0", 3), ("1", 1)] and current(project, "name")["0"] == "Again"
    project.verify()


def test_a_child_table_is_guarded_too(project, serve):
    records = [{"id": n, "lines": [{"sku": "a", "count": 2}]} for n in range(12)]
    children = {"lines": {"records": "lines", "key": "sku", "fields": {"count": {"path": "count", "type": "int"}}}}
    project.write(api(serve({"/": paged(records, 50)}).url, children=children)).run()
    for changed, alert in [
        ({"lines": [{"sku": "a", "amount": 2}]}, ("drift", "lines.count")),
        ({"rows": []}, ("max_deleted", "s0__lines")),
    ]:
        records[:] = [{"id": n, **changed} for n in range(12)]
        project.run(expect=3)
        assert alert in alerts(project) and list(current(project, "count", "s0__lines").values()) == [2] * 12


def test_a_repository_that_withdraws_most_is_harvested_again_once_that_is_accepted(project, serve):
    gone = '<record><header status="deleted"><identifier>{}</identifier><datestamp>2026-03-02</datestamp></header></record>'
    answer = [oai_list([oai_record(f"r{n}") for n in range(12)])]
    server = serve({"/": repository(lambda visit: answer[0])})
    project.write({"kind": "oai", "url": server.url}).run()
    answer[0] = oai_list([gone.format(f"r{n}") for n in range(10)], date="2026-04-02T10:00:00Z")
    project.run(expect=3)
    assert len(current(project, "key")) == 12
    project.run("--accept")
    assert len(current(project, "key")) == 2 and server.pages[-1].query["from"] == "2026-03-02"


def test_a_feed_keeps_its_new_entries_since_they_may_not_come_again(project, serve):
    def feed(numbers, **more):
        return rss(*({"guid": f"e{n}", "title": f"Entry {n}", **more} for n in numbers))

    server = serve({"/": feed(range(12), description="Words")})
    project.write({"kind": "feed", "urls": [server.url]}).run()
    server.routes["/"] = feed(range(6, 18))
    for _ in range(2):
        project.run(expect=3)
        assert alerts(project) == [("drift", "summary")]
    assert current(project, "summary") == {f"e{n}": "Words" if n < 12 else None for n in range(18)}
