"""A list and its detail pages: `each.source` with `refresh`, `carry` and relative links."""

import time
from datetime import date
from unittest import mock

import pytest
from support.over_time import tagged, traces
from support.pages import page
from support.project import api, site
from support.services import rss
from support.web import Answer, as_json, moved

LIST_FIELDS = {"id": "i", "link": "a::attr(href)", "price": {"css": "b", "type": "float"}}


class Shop:
    """A list at /shop/all, whose rows are `listed`, and a page for each product."""

    def __init__(self, serve, project):
        self.project, self.head, self.stock = project, "", 3
        self.listed = {name: (f"../p/{name}", price) for name, price in zip("abc", (1.5, 2.5, 3.5), strict=True)}
        self.server = serve({"/shop/all": self.listing, "*": self.detail})

    def listing(self, visit):
        rows = (
            f'<li><i>{id_}</i><a href="{link}">See</a><b>{price}</b></li>' for id_, (link, price) in self.listed.items()
        )
        return page("Shop", head=self.head, body=f"<ul id=all>{''.join(rows)}</ul>")

    def detail(self, visit):
        return tagged(page(visit.path, "/p/a", "/p/b", body=f"<u>{visit.path[-1]}</u><s>{self.stock}</s>"))(visit)

    def write(self, detail=None, listing=None, **each):
        listing = {"max_depth": 0, "rows": "#all li", "key": "id", "fields": LIST_FIELDS, **(listing or {})}
        detail = {
            "max_depth": 0,
            "key": "sku",
            "fields": {"sku": "u", "left": {"css": "s", "type": "int"}},
            **(detail or {}),
        }
        each = {"source": "s0", "field": "link", **each}
        self.project.write(site(self.server.url + "/shop/all", **listing), site(each=each, **detail))
        return self

    def asked(self, *arguments):
        """Run the job, and say which detail pages it asked for."""
        self.server.visits.clear()
        self.said = self.project.run(*arguments).stderr
        return sorted(path for path in self.server.paths if path != "/shop/all")

    def column(self, name):
        return {key: row[name] for key, row in self.project.by_key("s1").items() if row["change"] != "deleted"}


@pytest.fixture
def shop(serve, project):
    return Shop(serve, project)


ALL = ["/p/a", "/p/b", "/p/c"]


def test_relative_links_are_resolved_against_their_page(shop):
    shop.listed |= {"d": ("d.html", 1), "e": ("?item=e", 1), "f": ("#", 1), "g": ("javascript:go()", 1)}
    shop.server.routes["/shop/all?item=e"] = shop.detail
    shop.write().project.run()
    assert sorted(visit.target for visit in shop.server.pages) == [
        *ALL,
        "/shop/all",
        "/shop/all?item=e",
        "/shop/d.html",
    ]


def test_relative_links_heed_the_pages_base(shop):
    shop.head = '<base href="/fleet/boats/">'
    assert shop.write().asked() == ["/fleet" + path for path in ALL]


def test_a_value_that_is_only_part_of_an_address_stays_as_it_is(shop):
    assert shop.write({"urls": [shop.server.url + "/p/{{value}}"]}, field="id").asked() == ALL


def test_an_apis_relative_links_are_resolved_against_its_reply(serve, project):
    server = serve({"/v1/all": as_json({"items": [{"id": 1, "self": "items/1"}]}), "/v1/items/1": as_json({"id": "x"})})
    project.write(
        api(server.url + "/v1/all", fields={"self": "self"}),
        api("{{value}}", records="@", each={"source": "s0", "field": "self"}),
    ).run()
    assert project.keys("s1") == ["x"]


def test_details_are_asked_for_when_their_row_changes_or_on_a_restart(shop):
    assert shop.write().asked() == ALL
    shop.stock, shop.listed["b"] = 0, ("../p/b", 9)
    assert shop.asked() == ["/p/b"] and shop.asked() == []
    assert shop.asked("--restart") == ALL and set(shop.column("left").values()) == {0}
    assert shop.asked() == []


def test_refresh_all_asks_for_each_current_row_and_may_delete_the_rest(shop):
    shop.write({"deletions": True}, {"deletions": True}, refresh="all").asked()
    del shop.listed["c"]
    assert shop.asked() == ["/p/a", "/p/b"] and shop.column("left") == {"a": 3, "b": 3}
    shop.stock = 0
    assert shop.asked() == ["/p/a", "/p/b"] and shop.column("left") == {"a": 0, "b": 0}
    shop.project.verify()


def test_refresh_by_age_asks_for_what_was_last_asked_for_that_long_ago(shop):
    def after(days):
        with mock.patch("dcrawl.store.state.runs.Runs.pass_began", return_value=time.time() + days * 86400):
            return shop.asked()

    shop.write(refresh="7d").asked()
    shop.listed["b"] = ("../p/b", 9)
    assert [after(days) for days in (4, 5, 7, 8, 11)] == [["/p/b"], [], ["/p/a", "/p/c"], [], ["/p/b"]]


def test_a_carried_column_follows_the_list_though_the_page_is_unchanged(shop):
    shop.write(carry={"price": "price", "list_id": "key"}, refresh="all").asked()
    assert shop.column("price") == {"a": 1.5, "b": 2.5, "c": 3.5} and shop.column("list_id")["a"] == "a"
    for price in (9.0, "", 2.5):
        shop.listed["b"] = ("../p/b", price)
        shop.asked()
        assert shop.column("price")["b"] == (price or None)
        assert [visit.path for visit in shop.server.pages if "if-none-match" in visit.headers] == ["/p/a", "/p/c"]
    assert shop.column("version") == {"a": 1, "b": 4, "c": 1}
    [change] = (change for change in shop.project.ask("diff")["changes"] if change["table"] == "records/s1")
    assert change["fields"] == {"price": [None, 2.5]}
    shop.project.verify()


def test_of_two_rows_with_one_link_the_last_changed_counts_until_it_goes(shop):
    shop.write(listing={"deletions": True}, carry="price").asked()
    shop.listed["offer"] = ("/p/a?utm_source=offer#top", 1.0)
    assert shop.asked() == ["/p/a"] and shop.column("price")["a"] == 1.0 and "disagree" in shop.said
    del shop.listed["offer"]
    assert shop.asked() == ["/p/a"] and shop.column("price")["a"] == 1.5 and "disagree" not in shop.said
    del shop.listed["a"]
    assert shop.asked() == [] and shop.column("price")["a"] == 1.5 and '"s0" no longer has 1 input' in shop.said


def test_a_page_that_another_links_to_keeps_its_own_carried_cells(shop):
    shop.server.routes["/p/c"] = moved("/new/c")
    shop.write({"max_depth": 1}, carry=["price"]).asked()
    shop.stock, shop.listed["c"] = 0, ("../p/c", 9)
    assert shop.asked() == ["/new/c", *ALL] and shop.column("price") == {"a": 1.5, "b": 2.5, "c": 9}


def test_a_source_that_carries_follows_no_links_unless_it_says_so(shop):
    del shop.listed["b"]
    shop.write(carry=["price"])
    shop.project.file.write_text("".join(shop.project.file.read_text().rpartition("  max_depth: 0\n")[::2]))
    assert shop.asked() == ["/p/a", "/p/c"]


def test_a_row_without_a_key_is_known_by_its_carried_cells_too(shop):
    detail = {"rows": "s", "key": None, "fields": {"left": "s"}}
    shop.write(detail, carry=["id"], refresh="all").asked()
    shop.write({**detail, "fields": {"left": "s", "again": "s"}}, carry=["id"], refresh="all").asked()
    assert sorted(shop.column("id").values()) == ["a", "b", "c"]
    for carry in (["id", "price"], []):
        assert "without a `key`" in shop.write(detail, carry=carry).project.run(expect=2).stderr


def test_a_new_field_makes_no_version_of_a_row_that_carries(shop):
    shop.write(carry=["price"], refresh="all").asked()
    shop.write({"fields": {"sku": "u", "left": "s", "title": "title"}}, carry=["price"], refresh="all").asked()
    assert shop.column("title")["b"] == "/p/b" and set(shop.column("version").values()) == {1}


def test_a_mended_link_field_gives_its_inputs(shop):
    assert shop.write(listing={"fields": LIST_FIELDS | {"link": "a::attr(data-to)"}}).asked() == []
    assert shop.write().asked() == ALL and shop.asked() == []


def test_a_failed_input_is_repeated_only_while_a_row_has_it(shop):
    shop.server.routes["/p/c"] = Answer("Gone", 404)
    shop.write(listing={"deletions": True}).asked()
    assert shop.asked() == ["/p/c"]
    del shop.listed["c"]
    assert shop.asked() == []


def test_carry_can_be_added_removed_and_added_again(shop):
    shop.write().asked()
    for price in (7.0, 7.0, 8.0):
        shop.listed["b"] = ("../p/b", price)
        shop.write(carry=["price"]).asked()
        assert shop.column("price") == {"a": 1.5, "b": price, "c": 3.5}
        shop.write().asked()
    shop.project.verify()


@pytest.mark.parametrize("keys", [{}, {"refresh": "all"}, {"refresh": "1h"}])
def test_a_replay_gives_the_same_versions(shop, keys):
    def versions(folder):
        shop.project.out = shop.project.folder / folder
        return sorted((row["key"], row["pass"], row["price"], row["left"]) for row in shop.project.rows("records/s1"))

    shop.write(carry=["price"], **keys).asked()
    shop.listed["b"] = ("../p/b", 9)
    shop.asked()
    shop.asked()
    shop.stock = 0
    shop.asked("--restart")
    shop.project.dcrawl("replay", shop.project.file, "-o", "again")
    assert versions("again") == versions("out") and len(versions("out")) == 7


def test_a_replay_has_the_rows_that_a_long_pass_took_from_later_ones(shop):
    shop.write({"max_pages": 2}, carry=["price"]).project.run(expect=3)
    shop.listed["d"] = ("../p/d", 4)
    shop.asked()
    shop.project.dcrawl("replay", shop.project.file, "-o", "again")
    shop.project.out = shop.project.folder / "again"
    assert shop.column("price") == {"a": 1.5, "b": 2.5, "c": 3.5, "d": 4}


def test_redacting_the_list_names_the_pages_that_carry_its_values(shop):
    shop.listed["zqxj"] = ("../p/z", 1)
    shop.write(carry=["id"]).asked()
    project, url = shop.project, shop.server.url
    done = project.dcrawl("redact", project.out, url + "/shop/all", "--reason", "asked")
    assert url + "/p/z" in done.stdout + done.stderr
    project.dcrawl("redact", project.out, url + "/p/z", "--reason", "asked")
    assert not traces(project.out, "zqxj")


@pytest.mark.parametrize("more", [{"batch": 1}, {"batch": 2}, {"since": True}])
def test_an_api_carries_typed_columns(serve, project, more):
    listed = [{"id": name, "day": "2024-03-01", "tags": [name]} for name in "abc"]

    def detail(visit):
        is_new = visit.query.get("since", "0") == "0"
        return as_json({"items": [{"id": each, "n": 5} for each in visit.query["ids"].split(",") if is_new]})

    server = serve({"/": lambda visit: as_json({"items": listed}), "/detail": detail})
    fields = {"day": {"path": "day", "type": "date"}, "tags": {"path": "tags", "type": "list"}}
    each = {"source": "s0", "carry": ["day", "tags"], "batch": more.get("batch", 1)}
    since = {"params": {"since": "{{since}}"}, "incremental": {"start": "0", "path": "n"}} if "since" in more else {}
    project.write(
        api(server.url, fields=fields), api(server.url + "/detail?ids={{value}}", each=each, fields={"n": "n"}, **since)
    )
    project.run()
    listed[1]["day"] = "2024-04-01"
    project.run()
    assert {key: (row["day"], row["tags"], row["n"], row["version"]) for key, row in project.by_key("s1").items()} == {
        "a": (date(2024, 3, 1), ["a"], "5", 1),
        "b": (date(2024, 4, 1), ["b"], "5", 2),
        "c": (date(2024, 3, 1), ["c"], "5", 1),
    }


def test_a_batchs_record_under_another_key_gets_no_cells_and_a_warning(serve, project):
    server = serve(
        {"/": as_json({"items": [{"id": "a"}, {"id": "b"}]}), "/d": as_json({"items": [{"id": "A"}, {"id": "b"}]})}
    )
    each = {"source": "s0", "carry": {"asked": "key"}, "batch": 2}
    said = project.write(api(server.url), api(server.url + "/d?ids={{value}}", each=each)).run().stderr
    assert {key: row["asked"] for key, row in project.by_key("s1").items()} == {"A": None, "b": "b"}
    assert "none of the values in its batch" in said


def test_a_feed_carries_columns(shop):
    shop.listed = {"a": ("/a.xml", 1)}
    shop.server.routes["/a.xml"] = rss({"title": "Launch", "link": "/launch"})
    feed = {"kind": "feed", "each": {"source": "s0", "field": "link", "carry": ["price"]}}
    shop.project.write(
        site(shop.server.url + "/shop/all", max_depth=0, rows="#all li", key="id", fields=LIST_FIELDS), feed
    ).run()
    shop.listed = {"a": ("/a.xml", 2)}
    shop.asked()
    assert list(shop.column("price").values()) == [2]


@pytest.mark.parametrize(
    ("detail", "each", "expected"),
    [
        ({}, {"refresh": "weekly"}, "must be `changed`, `all`, or an age"),
        ({}, {"refresh": 7}, "or an age such as 7d"),
        ({}, {"carry": ["prize"]}, 'has no column "prize"'),
        ({}, {"carry": ["title"]}, "is no column of records/s0"),
        ({}, {"carry": ["key"]}, "built-in column; give it another name, as in `carry: {s0_key: key}`"),
        ({"fields": {"sku": "u", "Price": "b"}}, {"carry": ["price"]}, 'already has a column "price"'),
        ({"fields": {}, "key": None}, {"carry": ["price"]}, "no `fields`"),
        ({}, {"carry": ["price"], "batch": 5}, "`carry` with `batch`"),
        ({}, {"carry": [["price"]]}, "must be text"),
        ({"deletions": True}, {}, "`refresh: all`"),
    ],
)
def test_mistakes_are_refused_before_any_request(shop, detail, each, expected):
    said = shop.write(detail, **each).project.run(expect=2).stderr
    assert expected in said and "job.yaml:" in said and not shop.server.visits


def test_refresh_and_carry_go_only_with_a_source(project):
    project.write(site(each={"values": ["a.example"], "refresh": "all"}))
    assert "goes only with `source`" in project.run(expect=2).stderr
