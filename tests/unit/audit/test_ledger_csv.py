"""`ledger.csv` is extended, and is always what writing it anew would give."""

import csv
import hmac
import io
import json
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.long_history import KEY, History

from dcrawl.audit import ledger_csv
from dcrawl.audit.verifying import ledger_check
from dcrawl.audit.verifying.verify import verify
from dcrawl.store.folder import Folder
from dcrawl.store.index.ledger_end import LedgerEnd, ResumableHmac, _resumed, _saved


@pytest.fixture
def history(project, serve):
    return History(project, serve).add_runs(2, "--source", "s1")


@pytest.fixture
def parts_read(monkeypatch):
    names, read = [], ledger_csv.read_batches
    monkeypatch.setattr(ledger_csv, "read_batches", lambda parts, *more: names.extend(parts) or read(parts, *more))
    return names


def assert_whole_and_signed(project):
    """By the format's own rules."""
    with (project.out / "ledger.csv").open(newline="") as file:
        rows = list(csv.reader(file))
    assert [row[0] for row in rows] == ["claim_id", *(row["claim_id"] for row in project.rows("ledger"))]
    csv.writer(canonical := io.StringIO(), lineterminator="\n").writerows(map(str.strip, row) for row in rows)
    digest = hmac.new(KEY.encode(), canonical.getvalue().encode(), "sha256").hexdigest()
    assert (project.out / "ledger.csv.hmac").read_text() == f"d-research-skill/hmac-sha256/v1 {digest}\n"
    project.verify()


@given(st.binary(min_size=1, max_size=130), st.lists(st.binary(max_size=150), max_size=4))
def test_an_hmac_that_is_saved_and_taken_up_again_is_the_standard_one(key, pieces):
    mac = ResumableHmac(key)
    for piece in pieces:
        mac.inner.update(piece)
        mac = ResumableHmac(key, _resumed(_saved(mac.inner)))
    assert mac.hexdigest() == hmac.new(key, b"".join(pieces), "sha256").hexdigest()


@pytest.mark.parametrize("event", ["nothing", "copy", "torn line", "compaction"])
def test_a_run_reads_only_its_own_rows_and_keeps_the_file(history, project, parts_read, event):
    path = project.out / "ledger.csv"
    if event == "copy":
        shutil.copytree(project.out.rename(project.folder / "old"), project.out)
    elif event == "torn line":
        path.write_bytes(path.read_bytes() + b'C-123,"On 20')
    elif event == "compaction":
        project.ask("compact")
    inode = path.stat().st_ino
    history.add_runs(1, "--source", "s1")
    assert [part.name.partition("-")[0] for part in parts_read] == [project.last_run.name]
    assert path.stat().st_ino == inode
    assert_whole_and_signed(project)


def edit_keeping_size_and_time(path):
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(path.read_bytes().replace(b"served", b"forged"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


HARMS = {
    "edited": edit_keeping_size_and_time,
    "cut": lambda path: os.truncate(path, 700),
    "added to": lambda path: path.write_bytes(path.read_bytes() + b"C-1,forged\r\n"),
    "lost": os.unlink,
    "signature changed": lambda path: path.with_suffix(".csv.hmac").write_text("forged"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_harmed_file_fails_verify_and_is_repaired_also_after_a_compaction(history, project, harm):
    HARMS[harm](project.out / "ledger.csv")
    project.ask("compact")
    for since in ([], ["--since", project.last_run.name]):
        [problem] = project.ask("verify", *since, expect=1)["problems"]
        assert "ledger.csv" in problem
    history.add_runs(1, "--source", "s1")
    assert b"forged" not in (project.out / "ledger.csv").read_bytes()
    assert_whole_and_signed(project)


def test_a_note_that_a_stranger_fitted_to_an_edited_file_is_not_believed(history, project):
    folder = Folder(project.out, b"")
    secret = json.loads(folder.ledger_end.read_text())["mac"]
    edit_keeping_size_and_time(folder.ledger_csv)
    (end := LedgerEnd.read(folder, None)).note(folder.ledger_csv)
    end.write(folder, None)
    folder.ledger_end.write_text(json.dumps(json.loads(folder.ledger_end.read_text()) | {"mac": secret}))
    assert LedgerEnd.read(folder, None).is_intact(folder.ledger_csv) and not LedgerEnd.read(folder, KEY.encode())
    history.add_runs(1, "--source", "s1")
    assert_whole_and_signed(project)


def test_verify_is_not_alarmed_by_a_run_that_ends_while_it_reads(history, project, monkeypatch):
    count = ledger_check.count_rows
    monkeypatch.setattr(
        ledger_check, "count_rows", lambda parts: history.add_runs(1, "--source", "s1") and count(parts)
    )
    assert verify(Folder(project.out), KEY.encode()).problems == [] and history.tick == 3


def test_a_backup_by_hard_link_is_left_as_it_was(history, project):
    (backup := project.folder / "backup.csv").hardlink_to(project.out / "ledger.csv")
    before = backup.read_bytes()
    history.add_runs(1, "--source", "s1")
    assert backup.read_bytes() == before
    assert_whole_and_signed(project)


def test_a_key_that_is_set_later_signs_the_whole_file(project, serve):
    history = History(project, serve, key="").add_runs(1, "--source", "s1")
    project.env["DCRAWL_LEDGER_KEY"] = KEY
    history.add_runs(1, "--source", "s1")
    assert_whole_and_signed(project)


def test_the_file_is_not_written_anew_without_a_lost_part(history, project):
    history.add_runs(1, "--source", "s1")
    min(project.out.glob("ledger/2*")).unlink()
    (project.out / "state/ledger.json").unlink()
    before = (project.out / "ledger.csv").read_bytes()
    assert before.count(b"\r\n") == 7
    assert "is missing" in project.run("--source", "s1", expect=1).stderr
    assert (project.out / "ledger.csv").read_bytes() == before
