"""Rows that wait to be judged come to the same end, wherever a run is killed."""

import sqlite3
from contextlib import closing
from itertools import count

import pytest
from support.crash_points import dies_at_change
from support.listings import alerts, card, current, listings, prices, redesign, shop
from support.over_time import history
from support.web import Answer, after


def changed_shop(project, serve, broken):
    """Of 24 products, the first goes and so many lose their price."""
    server = serve(listings(range(24), size=8))
    project.env["DCRAWL_LEDGER_KEY"] = "a key for the quarantine"
    project.write(shop(server, deletions=True), checkpoint={"items": 1}).run()
    redesign(server, listings([card(n, amount="" if n <= broken else None) for n in range(1, 24)], size=8))
    return server


@pytest.mark.parametrize(("broken", "code"), [(3, 0), (20, 3)])
def test_a_kill_at_any_step_changes_no_judgement(project, serve, broken, code):
    changed_shop(project, serve, broken)
    unbroken = project.copy("unbroken")
    unbroken.run(expect=code)
    for number in count(2, 3):
        killed = project.copy(f"killed-{number}")
        if not dies_at_change(number, killed, "run", killed.file, ends_with=code):
            break
        killed.run(expect=code)
        assert history(killed.out, "records/s0") == history(unbroken.out, "records/s0")
        assert alerts(killed) == alerts(unbroken)
        killed.verify()
    assert number > 10


def stopped_at_last_page(project, server):
    answer = server.routes["/3"]
    server.routes["/3"] = after(60, Answer())
    before = server.paths.count("/3")
    project.stop_when(lambda: server.paths.count("/3") > before)
    server.routes["/3"] = answer


@pytest.mark.parametrize(("broken", "nulls"), [(3, 3), (20, 0)])
def test_a_run_that_is_never_resumed_is_judged_as_it_is_sealed(project, serve, broken, nulls):
    server = changed_shop(project, serve, broken)
    stopped_at_last_page(project, server)
    project.dcrawl("redact", project.out, f"{server.url}/3", "--reason", "asked")
    assert list(current(project).values()).count(None) == nulls
    project.verify()


@pytest.mark.parametrize(("broken", "code"), [(3, 0), (20, 3)])
def test_fields_change_while_rows_wait_in_quarantine(project, serve, broken, code):
    server = changed_shop(project, serve, broken)
    stopped_at_last_page(project, server)
    fields = {"id": ".id", "title": "h2", "price": {"css": ".price", "type": "string"}}
    project.write(shop(server, deletions=True, fields=fields)).run(expect=code)
    assert all(title == f"Lamp {key}" for key, title in current(project, "title").items())
    assert list(current(project).values()).count(None) == (0 if code else 3) and current(project)["23"] == "23.50"
    project.verify()


def test_a_forged_row_in_quarantine_is_not_signed(project, serve):
    stopped_at_last_page(project, changed_shop(project, serve, 3))
    with closing(sqlite3.connect(project.out / "state" / "state.sqlite")) as db, db:
        copy = (
            "INSERT INTO staged SELECT NULL, writer, table_name, size, lines FROM staged WHERE table_name LIKE 'quar%'"
        )
        assert db.execute(copy).rowcount
    assert "cannot be trusted" in project.run(expect=1).stderr
    assert current(project) == prices(range(24))
