"""Before a recovery, each command either fails and names it, or is right."""

import fcntl
import os

import pytest
from support.damage import cut, flip, garble, parts, remove, runs
from support.pages import page

import dcrawl
from dcrawl.errors import StoreError

STATE = "state/state.sqlite"
EXPORTS = [("export", "out", "--format", form, "-o", form) for form in ("jsonl", "package")]
OF_TABLES = [*EXPORTS, ("sql", "out", "FROM documents"), ("replay", "job.yaml", "-o", "new"), ("verify", "out")]
WRITERS = [("run", "job.yaml"), ("compact", "out"), ("redact", "out", "http://example.test/", "--reason", "asked")]
OF_WARC = [("export", "out", "--format", form, "-o", form) for form in ("wacz", "files", "package")]
OF_WARC += [("diff", "out"), ("replay", "job.yaml", "-o", "new"), ("verify", "out")]
OF_RUNS = [("export", "out", "--format", form, "-o", form) for form in ("prov", "package")]
OF_RUNS += [("replay", "job.yaml", "-o", "new"), ("gate", "out"), ("report", "out"), ("diff", "out")]
CASES = {
    "lost state": (lambda project: remove(project.out / "state"), [*EXPORTS, *WRITERS]),
    "empty state": (lambda project: (project.out / STATE).write_bytes(b""), [*EXPORTS, *WRITERS, ("verify", "out")]),
    "cut state": (lambda project: cut(project.out / STATE), [*EXPORTS, *WRITERS, ("verify", "out")]),
    "garbage": (lambda project: garble(project.out / STATE), [*EXPORTS, *WRITERS, ("verify", "out")]),
    "lost part": (
        lambda project: remove(parts(project, "documents")[0]),
        [*OF_TABLES[:3], *WRITERS, ("status", "out")],
    ),
    "cut urls": (lambda project: cut(parts(project, "urls")[0]), [*OF_TABLES[3:], *WRITERS]),
    "flipped bit": (lambda project: flip(parts(project, "documents")[0]), OF_TABLES[:3]),
    "lost WARC": (lambda project: remove(parts(project, "warc")[0]), OF_WARC),
    "lost reports": (lambda project: remove(runs(project)[2]), [*OF_RUNS, ("status", "out"), WRITERS[2]]),
    "cut run.json": (lambda project: cut(runs(project)[2] / "run.json"), OF_RUNS),
    "last run": (lambda project: list(map(remove, [project.last_run, project.out / "state"])), OF_TABLES),
    "lost run": (lambda project: list(map(remove, [runs(project)[2], project.out / "state"])), OF_TABLES + WRITERS),
    "all runs": (lambda project: list(map(remove, [project.out / "runs", project.out / "state"])), OF_TABLES + WRITERS),
}


@pytest.mark.parametrize("name", CASES)
def test_a_command_that_needs_what_is_damaged_fails_before_it_begins(name, mine, server):
    spoil, commands = CASES[name]
    spoil(mine)
    before = sorted(mine.folder.iterdir()), sorted(mine.out.glob("runs/*"))
    for command in commands:
        done = mine.dcrawl(*command, expect=1)
        assert "dcrawl recover" in done.stdout + done.stderr, command
    assert (sorted(mine.folder.iterdir()), sorted(mine.out.glob("runs/*"))) == before and server.visits == []


def test_python_gets_no_partial_table(mine):
    remove(parts(mine, "records/orders")[0])
    remove(parts(mine, "warc")[0])
    collection = dcrawl.open(mine.out)
    with pytest.raises(StoreError, match="dcrawl recover"):
        collection.records("orders")
    with pytest.raises(RuntimeError, match="dcrawl recover"):
        collection.body(collection.documents().doc_id[0])


def test_a_run_that_meets_a_spoiled_part_only_in_its_closing_is_sealed_and_warns(mine, server):
    flip(parts(mine, "documents")[1])
    server.routes["/tides"] = page("Other tides")
    assert "dcrawl recover" in mine.run("--source", "pages").stderr
    assert (mine.last_run / "manifest.json").exists() and mine.run_json["counts"]["changed"] == 1


def test_a_second_replay_to_one_target_leaves_the_first_alone(mine):
    (scratch := mine.folder / ".new.replaying").mkdir()
    (scratch / "half").touch()
    first = os.open(scratch, os.O_RDONLY)
    fcntl.flock(first, fcntl.LOCK_EX)
    assert "another replay is writing new" in mine.dcrawl("replay", mine.file, "-o", "new", expect=1).stderr
    assert (scratch / "half").exists()
    os.close(first)
