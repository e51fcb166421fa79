"""A change of fields that is killed at any step is made once, and one may follow a run that was killed."""

import json
import os
import signal
from functools import partial

import pyarrow.parquet as pq
import pytest
from record_fixture import KEY
from support import crash_points, fork_server
from support.pages import page
from support.project import site

import dcrawl
from dcrawl.api.locking import locked
from dcrawl.api.open_run import apply_field_changes
from dcrawl.audit.verifying.verify import verify
from dcrawl.crawl.run.signals import Interruption
from dcrawl.errors import StoreError
from dcrawl.job.loading import load_job
from dcrawl.store.folder import Folder

BEFORE = {"id": "b", "price": "i"}
AFTER = {"id": "b", "price": {"css": "i", "type": "int"}, "colour": "u"}


def listing(number, price, *links):
    return page(f"Page {number}", *links, body=f"<li><b>p{number}</b><i>{price}</i><u>red</u></li>")


def change(project):
    with locked(project.out) as store:
        apply_field_changes(store, load_job(project.file), Interruption())


def change_and_die_at(step, project):
    crash_points.die_at_change(step)
    change(project)
    os._exit(0)


def kill_at(step, project):
    """Returns False if there are fewer steps."""
    done = fork_server.run(["dcrawl"], project.folder, project.env, 120, partial(change_and_die_at, step, project))
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return bool(done.returncode)


def finished(project):
    change(project)
    folder = Folder(project.out)
    assert verify(folder, folder.key).problems == [] and not list(folder.staging.iterdir())
    assert len({pq.read_schema(part).to_string() for part in (project.out / "records/s0").iterdir()}) == 1
    with locked(project.out) as store:
        versions = store.db.execute("SELECT * FROM versions").fetchall()
    return [row | {"run_id": None} for row in project.rows("records/s0")], versions, len(folder.run_ids())


@pytest.mark.parametrize("key", [None, "id"])
def test_a_kill_at_any_step_leaves_the_old_table_or_the_new(serve, project, monkeypatch, key):
    project.env["DCRAWL_LEDGER_KEY"] = KEY
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", KEY)
    server = serve({"/": listing(0, 5)})
    project.write(site(server.url + "/", rows="li", fields=BEFORE)).run()
    server.routes["/"] = listing(0, 6)
    project.run()
    project.write(site(server.url + "/", rows="li", fields=AFTER, key=key))
    expected, step, seen = finished(project.copy("unbroken")), 0, set()
    while kill_at(step := step + 1, killed := project.copy(f"step-{step}")):
        try:
            seen.add(json.dumps(dcrawl.open(killed.out).records().price.tolist()))
        except StoreError as error:
            assert "are being changed" in str(error)
        assert finished(killed) == expected, step
    assert step > 6 and '["5", "6"]' in seen and seen - {'["5", "6"]'} == {"[6]" if key else "[5, 6]"}


def test_the_staged_rows_of_a_killed_run_get_the_new_fields_and_its_pass_goes_on(serve, project):
    server = serve({f"/{n}": listing(n, n, f"/{n + 1}" if n < 9 else "/0") for n in range(10)})
    write = partial(project.write, politeness={"delay": 0.3})
    write(site(server.url + "/0", rows="li", key="id", fields=BEFORE))
    status, _ = crash_points.until(project, "checkpoint commit * 3", "run", project.file)
    assert status == -signal.SIGKILL and project.keys() == []
    said = project.write(site(server.url + "/0", rows="li", key="id", fields=AFTER)).run().stderr
    assert 'added "colour"' in said and "(0 of" not in said
    rows = [(row["price"], row["colour"], row["pass"]) for row in project.rows("records/s0")]
    assert sorted(rows) == [(n, "red", 1) for n in range(10)] and project.verify()["checked"]["runs"] == 3
    assert project.run() and len(project.keys()) == 10
