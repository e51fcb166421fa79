"""A site changes, and the table does not fill with nulls."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.listings import FIELDS, alerts, card, current, listing, listings, prices, redesign, shop
from support.over_time import history, tagged
from support.pages import page
from support.project import site
from support.web import Answer, as_json


@pytest.mark.parametrize(
    ("broken", "field", "words"),
    [
        ({"price": "amount"}, "price", "filled in 0 of 25 rows, down from 100%"),
        ({"amount": "on request"}, "price", "25 values did not fit its type"),
        ({"row": "tile"}, "rows", "found 0 rows, down from 20"),
    ],
)
def test_a_redesign_is_an_alert_in_every_run_and_the_last_good_rows_stay(project, serve, broken, field, words):
    server = serve(listings(range(20)))
    project.write(shop(server)).run()
    redesign(server, listings(card(n, **broken) for n in range(25)))
    for _ in range(2):
        told = project.run(expect=3).stderr
        [alert] = project.ask("status")["alerts"]
        assert (alert["source"], alert["type"], alert["field"]) == ("s0", "drift", field)
        assert words in alert["message"] and "--accept" in alert["message"]
        assert alert["url"].startswith(server.url) and alert["url"] in told and alert["problem"] in told
        assert current(project) == prices(range(20)) and len(project.rows("records/s0")) == 20
    assert alert["url"] in (project.out / "report.html").read_text()
    redesign(server, listings(range(25)))
    project.run()
    assert current(project) == prices(range(25))
    assert {(row["version"], row["change"]) for row in project.rows("records/s0")} == {(1, "new")}
    project.verify()


@pytest.mark.parametrize("key", ["name", None])
def test_rows_that_lose_what_told_them_apart_are_an_alert(project, serve, key):
    def cards(tag):
        return Answer("".join(f"<li><{tag}>Lamp {n}</{tag}><i>Maker {n % 2}</i></li>" for n in range(30)))

    server = serve({"/": cards("h2")})
    project.write(site(server.url, rows="li", key=key, fields={"name": "h2", "maker": "i"})).run()
    server.routes["/"] = cards("h3")
    project.run(expect=3)
    assert [alert["field"] for alert in project.run_json["alerts"]] == ["name"]
    assert len(project.rows("records/s0")) == 30


def test_rows_that_still_match_are_published_beside_an_alert(project, serve):
    server = serve(listings(range(20)))
    project.write(shop(server)).run()
    redesign(server, listings([card(0, amount="9.25"), *(card(n, price="amount") for n in range(1, 20))]))
    project.run(expect=3)
    assert current(project) == prices(range(20)) | {"0": 9.25}
    counts = project.run_json["counts"]
    assert (counts["records"], counts["withheld"]) == (1, 19)


def test_accept_takes_the_change_as_real_also_in_a_replay(project, serve):
    server = serve(listings(range(20)))
    project.write(shop(server)).run()
    redesign(server, listings(card(n, price="amount") for n in range(20)))
    project.run(expect=3)
    assert "taken as real" in project.run("--accept").stderr
    project.run()
    assert set(current(project).values()) == {None}
    project.verify()
    project.dcrawl("replay", project.file, "-o", "again")
    assert history(project.folder / "again", "records/s0") == history(project.out, "records/s0")


@pytest.mark.parametrize("key", ["id", None])
def test_a_key_that_breaks_or_is_absent_doubles_no_row(project, serve, key):
    server = serve(listings(range(20)))
    project.write(shop(server, key=key)).run()
    redesign(server, listings(card(n).replace('"id"', '"sku"') for n in range(20)))
    project.run(expect=3)
    assert alerts(project) == [("drift", "id")] and len(project.rows("records/s0")) == 20


def detail_pages(numbers, **changed):
    pages = {f"/p/{n}": tagged(page(f"Lamp {n}", body=card(n, **changed))) for n in numbers}
    return pages | {"/1": listing([f'<p class="l"><a href="{path}">Lamp</a></p>' for path in pages])}


def test_unchanged_pages_count_so_the_few_that_sell_out_are_no_alert(project, serve):
    server = serve(detail_pages(range(20)))
    project.write(shop(server, rows=None, max_depth=1)).run()
    server.routes |= {path: route for path, route in detail_pages(range(8), amount="").items() if path != "/1"}
    project.run()
    assert current(project) == prices(range(20)) | dict.fromkeys(map(str, range(8)))
    redesign(server, detail_pages(range(20), amount=""))
    project.run(expect=3)
    assert current(project)["19"] == 19.5


def test_new_detail_pages_that_give_no_record_are_an_alert_and_are_asked_for_again(project, serve):
    server = serve(detail_pages(range(12)))
    links = shop(server, rows=".l", key="link", fields={"link": {"css": "a::attr(href)", "type": "url"}})
    details = site(max_depth=0, key="id", fields={"id": ".id"}, each={"source": "s0", "field": "link"})
    project.write(links, details).run()
    server.routes |= detail_pages(range(18)) | {f"/p/{n}": page(f"Lamp {n}") for n in range(12, 18)}
    project.run(expect=3)
    assert alerts(project) == [("drift", "rows")] and "0 of 6 pages had a record" in project.run(expect=3).stderr
    server.routes |= detail_pages(range(18))
    project.run()
    assert len(current(project, "id", "s1")) == 18


def test_a_next_link_that_breaks_is_told(project, serve):
    server = serve(listings(range(15)))
    project.write(shop(server)).run()
    redesign(server, listings(range(15), link="onward"))
    for _ in range(3):
        assert "`next_page` found no link" in project.run().stderr


def test_a_small_table_gets_a_warning_however_often_it_was_read(project, serve):
    server = serve(listings(range(8)))
    project.write(shop(server))
    for _ in range(3):
        project.run()
    redesign(server, listings(card(n, price="amount") for n in range(8)))
    assert '"price" is filled in 0 of 8 rows' in project.run().stderr


@pytest.mark.parametrize("expect", [{"drift": False}, {"optional": "price"}])
def test_drift_can_be_turned_off(project, serve, expect):
    server = serve(listings(range(20)))
    project.write(shop(server, expect=expect)).run()
    redesign(server, listings(card(n, price="amount") for n in range(20)))
    project.run()
    assert set(current(project).values()) == {None}


def test_a_narrower_job_is_no_loss_of_rows(project, serve):
    server = serve(listings(range(30)))
    project.write(shop(server)).run()
    project.write(shop(server, deny="/[23]$")).run()


def test_a_field_that_has_never_matched_is_a_warning(project, serve):
    project.write(shop(serve(listings(range(3))), fields=FIELDS | {"colour": ".colour"}))
    assert 'the field "colour" has never matched' in project.run().stderr


def test_a_row_without_a_required_field_is_withheld_until_it_is_accepted(project, serve):
    server = serve(listings([0, 1, card(2, amount="")]))
    project.write(shop(server, expect={"required": "price"}))
    for _ in range(2):
        project.run(expect=3)
        assert alerts(project) == [("required", "price")] and current(project) == prices(range(2))
    project.run("--accept")
    project.run()
    assert current(project) == prices(range(2)) | {"2": None}
    redesign(server, listings([0, card(1, amount=""), card(2, amount="")]))
    project.run(expect=3)
    assert current(project)["1"] == 1.5


def test_too_few_rows_are_an_alert_until_they_are_accepted(project, serve):
    server = serve(listings(range(6)))
    project.write(shop(server, deletions=True, expect={"min_rows": 6})).run()
    redesign(server, listings(range(5)))
    project.run(expect=3)
    assert alerts(project) == [("min_rows", None)] and len(current(project)) == 6
    project.run("--accept")
    project.run()
    assert len(current(project)) == 5
    redesign(server, listings(range(4)))
    project.run(expect=3)


def test_an_alert_stands_through_an_outage(project, serve):
    server = serve(listings(range(20)))
    project.write(shop(server), politeness={"retries": 0}).run()
    redesign(server, listings(card(n, price="amount") for n in range(20)))
    project.run(expect=3)
    redesign(server, {"/1": Answer("Down", 503), "/2": Answer("Down", 503)})
    project.run(expect=1)
    assert alerts(project) == [("drift", "price")]


def test_a_pass_is_not_complete_while_rows_that_it_withheld_are_unread(project, serve):
    server = serve(listings(range(30)))
    project.write(shop(server)).run()
    redesign(server, listings(card(n, price="amount", amount="9") for n in range(30)))
    project.write(shop(server, max_pages=2)).run(expect=3)
    mended = FIELDS | {"price": {"css": ".amount", "type": "float"}}
    said = project.write(shop(server, fields=mended)).run(expect=3).stderr
    assert "20 rows that an alert withheld" in said and "Run the job again to read" in said
    project.run()
    assert set(current(project).values()) == {9}


def test_a_replay_names_the_passes_that_a_mended_job_does_not_fit(project, serve):
    server = serve(listings(range(12), size=12))
    project.write(shop(server)).run()
    redesign(server, listings((card(n, price="amount") for n in range(12)), size=12))
    project.run(expect=3)
    for number, css in enumerate((".amount", ".price, .amount")):
        project.write(shop(server, fields=FIELDS | {"price": {"css": css, "type": "float"}}))
        said = project.dcrawl("replay", project.file, "-o", f"again-{number}").stderr
        assert ('In pass 1, s0: the field "price" has never matched' in said) == (not number)
    assert " changed" not in said


def test_a_type_that_is_changed_after_a_redesign_reads_the_stored_text(project, serve):
    server = serve(listings(card(n, amount="$4.50") for n in range(12)))
    project.write(shop(server)).run()
    redesign(server, listings(card(n, amount="$4.50", price="amount") for n in range(12)))
    project.run(expect=3)
    project.write(shop(server, fields=FIELDS | {"price": ".amount"})).run()
    assert set(current(project).values()) == {"$4.50"}


def test_the_webhook_has_the_alert(project, serve):
    server, hook = serve(listings(range(20))), serve({"/hook": as_json({})})
    project.write(shop(server), webhook=f"{hook.url}/hook").run()
    redesign(server, listings(card(n, price="amount") for n in range(20)))
    project.run(expect=3)
    quiet, told = (json.loads(visit.body) for visit in hook.visits)
    assert quiet["alerts"] == [] and told["alerts"] == project.run_json["alerts"]
    assert told["alerts"][0]["message"] in told["text"]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"expect": {"required": "prize"}}, 'has "prize" in `expect.required`, but its fields are id, name, price'),
        ({"expect": {"max_deleted": 50}}, "max_deleted"),
        ({"expect": {"min_rows": 1}, "fields": {}, "rows": None, "key": None}, "no `fields`"),
        ({"deletions": True, "key": None}, "needs `key`"),
    ],
)
def test_an_expectation_that_cannot_hold_is_refused(project, serve, keys, words):
    server = serve({})
    assert words in project.write(shop(server, **keys)).run(expect=2).stderr and not server.visits


@pytest.mark.parametrize(("broken", "field"), [({"price": "amount"}, "price"), ({"row": "tile"}, "rows")])
def test_a_table_that_has_no_baseline_yet_is_held_to_its_current_rows(project, serve, broken, field):
    """As when an earlier release filled it."""
    server = serve(listings(range(20)))
    project.write(shop(server)).run()
    with closing(sqlite3.connect(project.out / "state" / "state.sqlite")) as db, db:
        assert db.execute("DELETE FROM source_state WHERE name IN ('checks', 'baseline')").rowcount == 2
    redesign(server, listings(card(n, **broken) for n in range(20)))
    for _ in range(2):
        project.run(expect=3)
        assert alerts(project) == [("drift", field)] and current(project) == prices(range(20))
