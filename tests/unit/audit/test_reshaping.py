"""Fields are added, changed and removed in a folder that has rows."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import duckdb
import pyarrow.parquet as pq
import pytest
from support import listings
from support.pages import page
from support.project import api, site
from support.services import oai_list, oai_record, repository
from support.web import as_json, as_xml

import dcrawl

PRICE = {"css": ".price", "type": "float"}
FIELDS = {"id": ".id", "price": PRICE}
ITEM = (
    '<li class="product"><b class="id">p{n}</b><i class="price">£{price}</i>'
    '<u class="colour">c{n}</u><s class="was">{was}</s></li>'
)


def listing(prices, item=ITEM, note=""):
    rows = (item.format(n=n, price=price, was=price + 100 if n % 2 else "") for n, price in prices.items())
    return page("Shop", body=f"<ul>{''.join(rows)}</ul>{note}")


class Shop:
    def __init__(self, server, project):
        self.server, self.project, self.prices = server, project, {n: n + 0.5 for n in range(4)}
        self.show()

    def show(self, **layout):
        self.server.routes["/"] = listing(self.prices, **layout)

    def write(self, fields=FIELDS, **keys):
        keys = {"rows": ".product", "key": "id", "fields": fields, "max_depth": 0} | keys
        return self.project.write(site(self.server.url + "/", **keys))

    def run(self, fields=FIELDS, **keys):
        return self.write(fields, **keys).run().stderr


@pytest.fixture
def shop(serve, project):
    return Shop(serve({}), project)


def history(project, *columns, source="s0"):
    """Read as another program would, which needs every part to have one schema."""
    project.verify()
    folder = project.out / "records" / source
    assert len({pq.read_schema(part).to_string() for part in folder.iterdir()}) == 1
    return duckdb.sql(f"SELECT {', '.join(columns)} FROM '{folder}/*.parquet' ORDER BY key, version").fetchall()


def current(project, column, source="s0"):
    rows = dcrawl.open(project.out).records(source)
    return dict(zip(rows["key"], rows[column].astype(object).where(rows[column].notna(), None), strict=True))


def record_changes(project):
    found = (each for each in project.ask("diff")["changes"] if each["table"] != "documents")
    return {each["name"]: each["fields"] or each["change"] for each in found}


def test_an_added_field_is_filled_in_all_history_and_only_the_sites_change_is_one(shop, project):
    project.env["DCRAWL_LEDGER_KEY"] = "a key"
    shop.run()
    shop.prices[1] = 9.0
    shop.show()
    shop.run()
    before, ledger = history(project, "data", "content_hash", "run_id"), project.rows("ledger")
    shop.prices[2] = 8.0
    shop.show()
    untouched = shop.write(FIELDS | {"colour": ".colour"}).fingerprint()
    assert 'stored rows of s0: added "colour"' in project.dcrawl("check", project.file).stdout
    assert project.fingerprint() == untouched
    assert 's0: added "colour" (5 of 5 stored rows got other values).' in project.run().stderr
    assert len(shop.server.pages) == 3
    assert history(project, "price", "colour") == [
        (0.5, "c0"), (1.5, "c1"), (9.0, "c1"), (2.5, "c2"), (8.0, "c2"), (3.5, "c3"),
    ]  # fmt: skip
    assert {*before} < {*history(project, "data", "content_hash", "run_id")}
    assert project.rows("ledger")[: len(ledger)] == ledger and project.verify()["checked"]["signatures"] == 5
    assert record_changes(project) == {"p2": {"price": ["£2.5", "£8.0"]}}
    assert "Changed" not in project.run().stderr and record_changes(project) == {}
    assert "colour" in (project.out / "datapackage.json").read_text()


def test_rows_without_a_key_do_not_come_again_through_several_changes(shop, project):
    shop.run(key=None)
    for fields in (FIELDS | {"colour": ".colour"}, {"colour": "u", "was": ".was"}, FIELDS):
        shop.run(fields, key=None)
        assert len(history(project, "key")) == 4 and record_changes(project) == {}
    assert sorted(current(project, "colour").values()) == ["c0", "c1", "c2", "c3"]


def test_a_redaction_forgets_rows_that_are_known_by_another_hash(shop, project):
    shop.run(key=None)
    shop.run(FIELDS | {"colour": ".colour"}, key=None)
    project.dcrawl("redact", project.out, shop.server.url + "/", "--reason", "asked")
    shop.server.routes["/copy"] = shop.server.routes["/"]
    shop.run(FIELDS | {"colour": ".colour"}, key=None, urls=[shop.server.url + "/copy"])
    assert len(history(project, "key")) == 4


def test_a_corrected_selector_is_read_again_for_current_rows_nulls_too(shop, project):
    shop.run()
    shop.prices[1] = 9.0
    shop.show()
    shop.run()
    shop.show(note="<p>The page has moved on.</p>")
    shop.run()
    shop.run(FIELDS | {"price": PRICE | {"css": ".was"}})
    assert history(project, "price") == [(None,), (1.5,), (109.0,), (None,), (103.5,)]
    assert record_changes(project) == {}


REDESIGNS = {
    "renamed": (ITEM.replace('"price"', '"cost"'), {"price": PRICE | {"css": ".cost"}}, ".product"),
    "attribute": (
        ITEM.replace('<i class="price">£{price}', '<i data-amount="{price}">'),
        {"price": PRICE | {"css": "i::attr(data-amount)"}},
        ".product",
    ),
    "moved to where another value was": (
        '<li class="product"><b class="id">p{n}</b><s class="was">£{price}</s></li>',
        {"price": PRICE | {"css": ".was"}},
        ".product",
    ),
    "rows and key": (ITEM.replace("product", "card").replace('"id"', '"sku"'), {"id": ".sku"}, ".card"),
}


@pytest.mark.parametrize(("item", "mended", "rows"), REDESIGNS.values(), ids=REDESIGNS)
def test_selectors_that_are_mended_after_a_redesign_leave_history_alone(shop, project, item, mended, rows):
    shop.run()
    shop.prices[2] = 8.0
    shop.show(item=item)
    # This run archives the new page, and stores no record of it.
    shop.project.write(site(shop.server.url + "/", name="other", max_depth=0)).run()
    parts = {path: facts for path, facts in project.fingerprint().items() if path.parent.name == "s0"}
    shop.run(FIELDS | mended, rows=rows)
    assert parts.items() < project.fingerprint().items() and project.verify()["checked"]["runs"] == 3
    assert history(project, "price") == [(0.5,), (1.5,), (2.5,), (8.0,), (3.5,)]
    assert record_changes(project).keys() == {"p2"} and record_changes(project)["p2"].keys() == {"price"}


def test_a_field_is_added_to_rows_from_before_a_redesign(shop, project):
    shop.run()
    shop.show(item=ITEM.replace("product", "card").replace('"price"', '"cost"'))
    mended = FIELDS | {"price": PRICE | {"css": ".cost"}}
    shop.run(mended, rows=".card")
    shop.run(mended | {"colour": ".colour"}, rows=".card")
    assert history(project, "price", "colour") == [(n + 0.5, f"c{n}") for n in range(4)]


def test_a_type_changes_in_every_version_and_back(shop, project):
    text = FIELDS | {"price": ".price"}
    shop.run(text)
    shop.prices[1] = 9
    shop.show()
    shop.run(text)
    written = history(project, "price")
    said = shop.run(FIELDS | {"price": PRICE | {"type": "int"}})
    assert 'converted "price" to int' in said and "4 with a value that did not fit" in said
    assert history(project, "price", "flags")[1:3] == [(None, ["invalid_value"]), (9, [])]
    shop.run()
    assert history(project, "price", "flags") == [(price, []) for price in (0.5, 1.5, 9.0, 2.5, 3.5)]
    shop.run(text)
    assert history(project, "price") == written and record_changes(project) == {}


def test_without_the_warc_a_type_is_converted_from_what_is_stored(shop, project):
    shop.run(FIELDS | {"price": ".price"})
    shutil.rmtree(project.out / "warc")
    assert "4 not found in the WARC" in shop.run()
    assert current(project, "price") == {f"p{n}": n + 0.5 for n in range(4)} and len(project.keys()) == 4


def test_a_removed_field_keeps_its_history_and_can_come_back(shop, project):
    shop.run()
    shop.run(FIELDS | {"colour": ".colour"})
    shop.prices[1] = 9.0
    shop.show()
    assert 'removed "colour"' in shop.run()
    assert history(project, "colour") == [("c0",), ("c1",), (None,), ("c2",), ("c3",)]
    assert record_changes(project) == {"p1": {"price": ["£1.5", "£9.0"]}} and "Changed" not in shop.run()
    shop.run({"Colour": ".colour"} | FIELDS)
    assert history(project, "Colour") == [("c0",), ("c1",), ("c1",), ("c2",), ("c3",)]
    assert "colour" not in project.rows("records/s0")[0]


def test_another_order_of_fields_changes_nothing(shop, project):
    shop.run()
    shop.prices[1] = 9.0
    shop.show()
    assert "Changed" not in shop.run(dict(reversed(FIELDS.items())))
    assert len(history(project, "price")) == 5


def test_a_source_gains_a_key(shop, project):
    shop.run(key=None)
    shop.prices[1] = 9.0
    shop.show()
    shop.run(key=None)
    shop.prices[2] = 8.0
    shop.show()
    assert "5 now under their key" in shop.run(FIELDS | {"colour": ".colour"})
    assert current(project, "price") == {"p0": 0.5, "p1": 9.0, "p2": 8.0, "p3": 3.5}
    assert record_changes(project) == {"p2": {"price": ["£2.5", "£8.0"]}}
    assert Counter(history(project, "change")) == {("new",): 9, ("deleted",): 5, ("changed",): 1}
    shop.run(FIELDS | {"colour": ".colour", "was": ".was"})
    assert current(project, "was")["p1"] == "109.0" and record_changes(project) == {}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"key": "price"}, '"key" in source "s0" has changed'),
        ({"key": None}, '"key" in source "s0" has changed'),
        ({"fields": FIELDS | {"id": ".colour"}}, 'would now give the record "p0" the key "c0"'),
    ],
)
def test_other_keys_are_refused_before_any_request(shop, project, keys, cause):
    shop.run()
    rows = project.rows("records/s0")
    error = shop.write(**keys).run(expect=2).stderr
    assert cause in error and "dcrawl replay" in error and "job.yaml:" in error and len(shop.server.pages) == 1
    assert "Changed" not in shop.run() and project.rows("records/s0") == rows


def test_an_apis_fields_are_read_from_data_and_its_childrens_too(serve, project):
    records = [{"id": n, "size": str(n), "old": n, "tags": [{"name": "a", "rank": n}]} for n in range(3)]
    server = serve({"/": lambda visit: as_json({"items": records})})

    def run(fields, of_tags):
        children = {"tags": {"records": "tags", "key": "name", "fields": of_tags}}
        project.write(api(server.url + "/", fields=fields, children=children)).run()

    run({"size": "size", "count": "old"}, {})
    del records[0]
    run({"size": "size", "count": "old"}, {})
    records[0]["new"] = records[0].pop("old")
    records[1]["new"] = records[1].pop("old")
    run({"size": {"path": "size", "type": "int"}, "count": "new", "tag": "tags[0].name"}, {"rank": "rank"})
    assert history(project, "size", "count", "tag") == [
        (0, "0", "a"), (None, None, None), (1, "1", "a"), (1, "1", "a"), (2, "2", "a"), (2, "2", "a"),
    ]  # fmt: skip
    assert history(project, "parent_key", "rank", source="s0__tags") == [
        ("0", "0"), ("0", None), ("1", "1"), ("2", "2"),
    ]  # fmt: skip


def test_an_api_gains_a_key_and_still_sees_deletions(serve, project):
    records = [{"id": n, "rank": 1} for n in range(3)]
    server = serve({"/": lambda visit: as_json({"items": records})})
    project.write(api(server.url + "/", key=None)).run()
    del records[0]
    project.write(api(server.url + "/")).run()
    assert current(project, "id") == {"1": 1, "2": 2} and record_changes(project) == {"0": "deleted"}


def test_xml_records_are_read_from_the_warc(serve, project):
    books = "".join(f'<book id="{n}"><title>T{n}</title><year>200{n}</year></book>' for n in range(2))
    server = serve(
        {"/xml": as_xml(f"<list>{books}</list>"), "/oai": repository(lambda *_: oai_list([oai_record("a", "Alpha")]))}
    )

    def run(fields, of_oai):
        xml = api(server.url + "/xml", records="book", key="@id", fields=fields)
        project.write(xml, {"kind": "oai", "url": server.url + "/oai", "fields": of_oai}).run()

    run({"title": "title"}, {"stamp": "header/datestamp"})
    run({"title": "title", "year": {"path": "year", "type": "int"}}, {"title": ".//dc:title"})
    assert history(project, "title", "year") == [("T0", 2000), ("T1", 2001)]
    assert history(project, "title", source="s1") == [("Alpha",)]


def test_a_claim_that_quotes_a_field_stays_true(serve, project):
    server = serve({"/": as_json({"items": [{"id": n, "note": "<b>Bold</b> words", "other": "x"} for n in (1, 2)]})})

    def write(note):
        return project.write(api(server.url + "/", fields={"note": note}))

    write("strip_tags(note)").run()
    doc = project.ask("search", "bold")[0]["doc_id"]
    project.dcrawl("claim", project.out, "It is bold.", "--doc", doc, "--quote", "Bold words")
    assert "claim 1 quotes" in write({"path": "id", "type": "int"}).run(expect=2).stderr
    write("other").run()
    assert current(project, "note") == {"1": "x", "2": "x"} and project.verify()["checked"]["quotes"] == 1


def test_a_secret_that_only_the_new_field_decodes_is_masked(shop, project):
    project.env["TOKEN"] = "k-93f1c07ab2"
    urls = [shop.server.url + "/?token=${TOKEN}"]
    shop.show(item=ITEM.replace("c{n}", "k-93f1<wbr>c07ab2"))
    shop.run(urls=urls)
    shop.run(FIELDS | {"colour": ".colour"}, urls=urls)
    assert "c07ab2" not in json.dumps(history(project, "colour")) and len(project.keys()) == 4


def test_mending_the_job_ends_an_alert_with_no_change(serve, project):
    server = serve(listings.listings(range(20)))
    project.write(listings.shop(server)).run()
    cards = (listings.card(n, price="x", amount="", more=f'<meta content="{n}.5">') for n in range(20))
    listings.redesign(server, listings.listings(cards))
    project.run(expect=3)
    mended = listings.FIELDS | {"price": {"css": "meta::attr(content)", "type": "float"}}
    project.write(listings.shop(server, fields=mended)).run()
    assert listings.current(project) == listings.prices(range(20)) and len(project.keys()) == 20


def test_a_source_that_gains_a_key_and_deletions_loses_what_the_site_removed_before(serve, project):
    server = serve(listings.listings(range(20)))
    project.write(listings.shop(server, key=None)).run()
    listings.redesign(server, listings.listings(range(2, 20)))
    project.run()
    project.write(listings.shop(server, deletions=True)).run()
    assert listings.current(project) == listings.prices(range(2, 20))
    assert record_changes(project) == {"0": "deleted", "1": "deleted"}


def test_a_database_gains_fields_and_a_key(project):
    with closing(sqlite3.connect(project.folder / "shop.db")) as db:
        db.executescript("CREATE TABLE t (id, size); INSERT INTO t VALUES (1, 5), (2, 6)")
    source = {"kind": "database", "url": "sqlite:///shop.db", "query": "SELECT * FROM t"}
    project.write(source).run()
    project.write(source | {"key": "id", "fields": {"size": {"type": "int"}}}).run()
    assert current(project, "size") == {"1": 5, "2": 6} and record_changes(project) == {}
