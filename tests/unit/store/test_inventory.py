"""Readers, `verify` and writers, in a signed folder that someone without the key can write to."""

import hashlib
import json
import os
import shutil
import sqlite3
from contextlib import closing, suppress

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from record_fixture import KEY, unpack
from support.shop import URL

import dcrawl
from dcrawl.api.locking import locked
from dcrawl.audit.verifying.verify import verify
from dcrawl.errors import StoreError
from dcrawl.store import files, hash_cache
from dcrawl.store.folder import Folder
from dcrawl.store.manifests import Manifest
from dcrawl.store.tables.rows import encode_row
from dcrawl.tables import URLS

FIRST, LAST = "20000101T000000.000Z", "20990101T000000.000Z"
FORGED = "https://forged.example/"
JOB = json.dumps({"name": "shop", "ledger_csv": False, "sources": []})


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", KEY)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with locked(unpack("format-1-signed", tmp_path / "out")):
        return tmp_path / "out"


@pytest.fixture
def old(tmp_path, monkeypatch):
    """Of format 1, whose state has no signatures. Its runs are a collection, a claim and a redaction."""
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", KEY)
    return unpack("format-1-signed", tmp_path / "old")


def add_run(out, *urls, sealed=True):
    """Go on with the open run, or begin one. Unless it is sealed, its last row is left staged."""
    with locked(out) as store:
        last = store.state.runs.latest()
        store.take_up(store.state.runs.new(json.loads(JOB), ["s"]) if last.sealed else last)
        store.diagnostics.add("run_started")
        for url in urls:
            store.publish_all()
            store.parts.stage([encode_row(URLS, {"url": url})])
        store.checkpoint()
        if sealed:
            store.publish_all()
            store.seal()
        return store.run.id


def forge(out, name):
    """Returns what a manifest would say of the file."""
    path = out / name
    schema = pq.read_schema(out / "urls/0-empty.parquet")
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist([{"url": FORGED}], schema), path)
    return {"path": name, "size": path.stat().st_size, "sha256": files.sha256_of(path)}


def edit_state(out, sql, *values):
    with closing(sqlite3.connect(out / "state/state.sqlite")) as db, db:
        db.execute(sql, values)


def record(out, run_id, file):
    edit_state(out, "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", file["path"], run_id, *list(file.values())[1:])


def make_up_run(out, run_id, *, manifest=False, in_state=False):
    earlier = [each for each in Folder(out).run_ids() if each < run_id]
    file = forge(out, f"urls/{run_id}-000000.parquet")
    (out / "runs" / run_id).mkdir()
    if manifest:
        link = earlier and {"run_id": earlier[-1], "sha256": files.sha256_of(Folder(out).manifest(earlier[-1]))}
        content = {"format_version": 2, "run_id": run_id, "previous": link or None, "files": [file]}
        Folder(out).manifest(run_id).write_text(json.dumps(content))
    if in_state:
        edit_state(out, "INSERT INTO runs VALUES (?, ?, '[]', 0, 0, 1, ?)", run_id, JOB, manifest)
        record(out, run_id, file)


def urls(out):
    return [row["url"] for row in Folder(out).rows("urls")]


def problems(out, key=KEY):
    return verify(Folder(out), key and key.encode()).problems


def assert_never_trusted(out):
    """Not by a reader or by `verify`, and not after another run has had the chance to seal it."""
    for _ in range(2):
        assert problems(out)
        with suppress(StoreError):
            assert FORGED not in urls(out)
        with suppress(StoreError):
            add_run(out)


def others_read_it(table):
    readers = [lambda: pd.read_parquet(table).url]
    readers += [lambda each=each: duckdb.read_parquet(f"{table}/{each}").df().url for each in ("*.parquet", "**")]
    return any(FORGED in set(read()) for read in readers)


@pytest.mark.parametrize(
    "name",
    [
        *(".x.parquet", "_x.parquet", "x.txt", "x", ".DS_Store", "._x.parquet", "0-empty.parquet"),
        *("a/x.parquet", ".a/b/x.parquet", "{sealed}-000099.parquet", "{open}-000099.parquet"),
    ],
)
def test_a_file_that_other_programs_would_read_is_reported_and_left_out(out, name):
    name = name.format(sealed=Folder(out).run_ids()[0], open=add_run(out, "a", "b", sealed=False))
    before = urls(out)
    forge(out, f"urls/{name}")
    assert others_read_it(out / "urls")
    assert urls(out) == before
    add_run(out)
    assert urls(out) == [*before, "b"]
    assert problems(out) == problems(out, None) == [f"urls/{name.partition('/')[0]} is in no run's manifest"]


@pytest.mark.parametrize(
    "name",
    [
        *("urls/k=v/x.parquet", "records/x.parquet", "records/made_up/0-empty.parquet", "records/.a/x.parquet"),
        *("records/made_up/{run}-000001.parquet", "records/orders/a/x.parquet", "warc/{run}-00007.warc.gz"),
        *("warc/.x.warc.gz", "runs/x.parquet", "runs/{run}/x.dat", "runs/{run}/a/b/x.parquet"),
    ],
)
def test_a_stranger_elsewhere_is_reported_and_never_sealed(out, name):
    folder = Folder(out)
    name = name.format(run=add_run(out, sealed=False))
    before = folder.table_names(), folder.warcs()
    forge(out, name)
    add_run(out)
    [problem] = problems(out)
    assert name.startswith(problem.removesuffix(" is in no run's manifest"))
    assert (folder.table_names(), folder.warcs()) == before


@pytest.mark.parametrize("target", ["elsewhere", "elsewhere/x.parquet", "nothing"])
def test_a_link_in_a_table_is_a_stranger(out, target):
    forge(out, "elsewhere/x.parquet")
    (out / "urls/link.parquet").symlink_to(out / target)
    assert problems(out) == ["urls/link.parquet is in no run's manifest"] and FORGED not in urls(out)


def test_what_a_desktop_leaves_behind_and_a_link_to_the_true_part_are_no_alarm(out):
    before, part = urls(out), Folder(out).parts("urls")[1]
    (out / "urls/.DS_Store").write_bytes(b"\0\0\0\1Bud1" + bytes(100))
    (out / "urls/.ipynb_checkpoints").mkdir()
    for name in ("documents/.gitkeep", "warc/.gitkeep", "urls/.DS_Store.bak"):
        (out / name).touch()
    for name in ("documents/.directory", "records/README.md", "urls/.ipynb_checkpoints/a.ipynb"):
        (out / name).write_text("Mine")
    (part.parent.parent / "runs" / "notes.txt").write_text("Mine")
    part.symlink_to(part.rename(out / "annexed"))
    assert problems(out) == [] and urls(out) == before


@pytest.mark.parametrize("name", ["documents/notes.txt", "warc/notes.txt", "records/orders/README.md"])
def test_any_file_in_plain_sight_among_parts_is_a_stranger(out, name):
    (out / name).write_text("Mine")
    assert problems(out) == [f"{name} is in no run's manifest"]


@pytest.mark.parametrize("is_sealed", [True, False])
@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_part_that_was_replaced_is_refused(out, is_sealed, is_recorded):
    run_id, reader = add_run(out, "a", "b", sealed=is_sealed), Folder(out)
    file = forge(out, reader.relative(reader.parts("urls", run_id)[0]))
    if is_recorded:
        record(out, run_id, file)
    with pytest.raises(StoreError, match=r"has changed|does not vouch"):
        reader.parts("urls")
    assert_never_trusted(out)


def test_a_part_that_is_lost_stops_readers_and_writers(out):
    Folder(out).parts("documents")[-1].unlink()
    with pytest.raises(StoreError, match="is missing"):
        dcrawl.open(out).documents()
    with pytest.raises(StoreError, match=r"is missing.*dcrawl recover"):
        add_run(out, "a")


@pytest.mark.parametrize("in_state", [False, True], ids=["unknown", "known"])
@pytest.mark.parametrize("manifest", [False, True], ids=["unsealed", "unsigned"])
@pytest.mark.parametrize("place", ["first", "between", "last"])
def test_a_made_up_run_is_never_trusted(out, place, manifest, in_state):
    real = Folder(out).run_ids()
    run_id = {"first": FIRST, "between": real[1].replace("Z", "0Z"), "last": LAST}[place]
    make_up_run(out, run_id, manifest=manifest, in_state=in_state)
    if not in_state:
        assert any(run_id in problem for problem in problems(out, None))
        assert manifest or Folder(out).run_ids() == real
        with suppress(StoreError):
            assert FORGED not in [row["url"] for row in Folder(out, b"").rows("urls")]
    assert_never_trusted(out)


@pytest.mark.parametrize("manifest", [False, True], ids=["unsealed", "unsigned"])
def test_removing_the_state_hides_no_made_up_run(out, manifest):
    make_up_run(out, LAST, manifest=manifest)
    shutil.rmtree(out / "state")
    assert_never_trusted(out)


def test_a_record_added_to_a_stopped_run_is_never_trusted(out):
    run_id = add_run(out, "a", "b", sealed=False)
    record(out, run_id, forge(out, f"urls/{run_id}-000099.parquet"))
    assert_never_trusted(out)


def test_a_made_up_loan_excuses_no_part(out):
    forge(out, f"urls/{add_run(out, sealed=False)}-000099.parquet")
    edit_state(out, "INSERT INTO loans VALUES ('x')")
    assert_never_trusted(out)


@pytest.mark.parametrize("is_sealed", [True, False])
def test_a_row_staged_by_a_forger_is_never_published(out, is_sealed):
    add_run(out, "a", sealed=is_sealed)
    line = json.dumps({"url": FORGED}).encode() + b"\n"
    packed = pa.Codec("lz4").compress(line, asbytes=True)
    edit_state(out, "INSERT OR REPLACE INTO staged VALUES (1, 0, 'urls', ?, ?)", len(line), packed)
    with pytest.raises(StoreError, match="does not vouch"):
        add_run(out)
    assert not others_read_it(out / "urls")


def test_a_sealed_run_cannot_be_opened_again(out):
    run_id = add_run(out, "a")
    edit_state(out, "UPDATE runs SET sealed = 0 WHERE id = ?", run_id)
    with pytest.raises(StoreError, match="does not vouch"):
        add_run(out)


def test_a_stopped_run_cannot_be_given_a_forged_seal(out):
    earlier, run_id = Folder(out).run_ids()[-1], add_run(out, sealed=False)
    link = {"run_id": earlier, "sha256": files.sha256_of(Folder(out).manifest(earlier))}
    listed = [forge(out, f"urls/{run_id}-000000.parquet")]
    content = {"format_version": 2, "run_id": run_id, "previous": link, "files": listed}
    Folder(out).manifest(run_id).write_text(json.dumps(content))
    edit_state(out, "UPDATE runs SET sealed = 1")
    assert_never_trusted(out)


def test_a_manifest_that_is_changed_during_a_run_is_not_signed_for(out):
    path = Folder(out).manifest(Folder(out).run_ids()[-1])
    with locked(out) as store:
        store.take_up(store.state.runs.new({}, []))
        content = json.loads(path.read_text())
        del content["signature"]
        path.write_text(json.dumps(content | {"files": [forge(out, "urls/x.parquet")]}))
        with pytest.raises(StoreError, match="does not vouch"):
            store.seal()


def test_a_run_made_without_the_key_is_signed_for_only_on_the_users_word(out, monkeypatch):
    monkeypatch.delenv("DCRAWL_LEDGER_KEY")
    run_id = add_run(out, "mine")
    assert urls(out)[-1] == "mine"
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", KEY)
    for act in (urls, add_run):
        with pytest.raises(StoreError, match=f"DCRAWL_TRUST_RUN={run_id}"):
            act(out)
    with pytest.raises(StoreError, match="unset DCRAWL_LEDGER_KEY to read it unchecked"):
        urls(out)
    monkeypatch.setenv("DCRAWL_TRUST_RUN", run_id)
    assert urls(out)[-1] == "mine" and problems(out)
    add_run(out)
    result = verify(Folder(out), KEY.encode())
    assert urls(out)[-1] == "mine" and result.problems == [] and run_id in result.not_checked[0]


@pytest.mark.parametrize("owner", ["first", "last", "made up"])
def test_an_unsigned_record_never_overrides_a_signed_manifest(old, owner):
    runs = Folder(old).run_ids()
    run_id = {"first": runs[0], "last": runs[-1], "made up": LAST}[owner]
    record(old, run_id, forge(old, Folder(old).relative(Folder(old).parts("urls")[1])))
    edit_state(old, "INSERT OR REPLACE INTO runs VALUES (?, ?, '[]', 0, 0, 1, 0)", run_id, JOB)
    assert_never_trusted(old)


def test_undoing_the_migration_lets_no_record_override_a_signed_manifest(out):
    migration, run_id = Folder(out).run_ids()[-1], add_run(out)
    record(out, run_id, forge(out, Folder(out).relative(Folder(out).parts("urls")[1])))
    shutil.rmtree(out / "runs" / migration)
    Folder(out).manifest(run_id).unlink()
    edit_state(out, "DELETE FROM runs WHERE id = ?", migration)
    edit_state(out, "UPDATE runs SET sealed = 0 WHERE id = ?", run_id)
    edit_state(out, "DELETE FROM signatures")
    assert_never_trusted(out)


def test_a_run_of_format_1_that_died_after_its_manifest_stays_sealed(old):
    before, manifest = urls(old), Folder(old).manifest(last := Folder(old).run_ids()[-1])
    content = manifest.read_bytes()
    edit_state(old, "UPDATE runs SET sealed = 0 WHERE id = ?", last)
    record(old, last, file := forge(old, f"urls/{last}-000099.parquet"))
    assert urls(old) == before
    assert add_run(old) > last and manifest.read_bytes() == content
    assert urls(old) == before and problems(old) == [f"{file['path']} is in no run's manifest"]


def test_rows_staged_in_a_sealed_folder_of_format_1_are_never_signed(old):
    edit_state(old, "INSERT INTO staged VALUES (1, 0, 'urls', 1, x'00')")
    with pytest.raises(StoreError, match="does not vouch"):
        add_run(old)


def test_a_made_up_redaction_of_format_1_is_not_carried_out(old):
    edit_state(old, "INSERT INTO runs VALUES (?, ?, '[]', 0, 0, 1, 0)", LAST, json.dumps({"redaction": {}}))
    with pytest.raises(StoreError, match=f"DCRAWL_TRUST_RUN={LAST}"):
        add_run(old)


def test_verify_says_that_no_signature_covers_a_stopped_run_of_format_1(old, out):
    make_up_run(old, LAST, in_state=True)
    add_run(out, "a", sealed=False)
    notes = [" ".join(verify(Folder(each), KEY.encode()).not_checked) for each in (old, out)]
    assert f"who wrote run {LAST}: no signature covers it" in notes[0] and "no signature" not in notes[1]


def test_opening_every_run_excuses_no_manifest(old):
    for manifest in old.glob("runs/*/manifest.json"):
        manifest.unlink()
    edit_state(old, "UPDATE runs SET sealed = 0")
    assert f"the manifest of run {Folder(old).run_ids()[0]} is missing" in problems(old)


def test_a_lost_manifest_that_the_state_can_rebuild_stops_nothing_but_verify(old):
    claim = Folder(old).run_ids()[1]
    before = list(Folder(old).rows("ledger"))
    Folder(old).manifest(claim).unlink()
    for _ in range(2):
        assert list(Folder(old).rows("ledger")) == before
        assert f"the manifest of run {claim} is missing" in problems(old)
        add_run(old)
        (old / "runs" / claim / "run.json").write_text("{}")  # Once it is signed for, it need not be rebuilt.


@pytest.mark.parametrize("loss", ["forged part", "pruned run"])
def test_a_lost_manifest_that_cannot_be_rebuilt_is_named_as_missing(old, monkeypatch, loss):
    _, claim, last = Folder(old).run_ids()
    Folder(old).manifest(claim).unlink()
    if loss == "pruned run":
        shutil.rmtree(old / "runs" / claim)
    else:
        record(old, claim, forge(old, f"urls/{claim}-000099.parquet"))
    for act in (urls, add_run):
        with pytest.raises(StoreError, match=f"runs/{claim}/manifest.json is missing.*DCRAWL_TRUST_RUN={last}"):
            act(old)
    monkeypatch.setenv("DCRAWL_TRUST_RUN", last)
    assert Folder(old).parts("ledger", claim)
    add_run(old)
    monkeypatch.delenv("DCRAWL_TRUST_RUN")
    assert Folder(old).parts("ledger", claim)


@pytest.mark.parametrize("key", ["", KEY])
@pytest.mark.parametrize("name", ["signed", "killed"])
def test_no_reader_answers_from_a_part_of_the_runs_when_the_state_is_gone(project, name, key):
    out = unpack(f"format-1-{name}", project.out)
    runs = sorted(out.glob("runs/*"))
    shutil.rmtree(out / "state")
    if name == "signed":
        shutil.rmtree(runs[0])
    project.env["DCRAWL_LEDGER_KEY"] = key
    for command, *arguments in (["status"], ["diff"], ["search", "lamp"], ["why", URL + "/lamp"]):
        error = project.dcrawl(command, out, *arguments, expect=1).stderr
        assert runs[0 if name == "signed" else -1].name in error and "is missing" in error


def test_a_state_from_before_the_stopped_run_stops_readers(out):
    edit_state(out, "DELETE FROM runs WHERE id = ?", run_id := add_run(out, "a", "b", sealed=False))
    with pytest.raises(StoreError, match=f"run {run_id} is missing"):
        urls(out)


def test_an_unsigned_folder_can_begin_to_be_signed_while_a_run_is_stopped(tmp_path, monkeypatch):
    monkeypatch.delenv("DCRAWL_LEDGER_KEY", raising=False)
    out = unpack("format-2", tmp_path / "out")
    add_run(out, "a", "b", sealed=False)
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", KEY)
    add_run(out, "c")
    assert urls(out)[-3:] == ["a", "b", "c"] and problems(out) == [
        "ledger.csv is not signed, though DCRAWL_LEDGER_KEY is set"
    ]


@pytest.mark.parametrize("key", ["", "the key of another folder"])
@pytest.mark.parametrize("state", ["kept", "removed", "damaged"])
def test_a_sealed_folder_is_read_without_its_key_or_state(out, monkeypatch, key, state):
    before = urls(out), Folder(out).table_names()
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", key)
    if state == "removed":
        shutil.rmtree(out / "state")
    elif state == "damaged":
        (out / "state/state.sqlite").write_text("junk" * 1000)
    assert (urls(out), Folder(out).table_names()) == before


def test_a_part_that_is_recorded_but_not_yet_moved_is_no_alarm(out, monkeypatch):
    reader, move, seen = Folder(out), files.move_into_place, []

    def look_then_move(staged, path):
        if path.suffix == ".parquet":
            seen.append((problems(out), "a" in [row["url"] for row in reader.rows("urls")]))
        move(staged, path)

    monkeypatch.setattr(files, "move_into_place", look_then_move)
    add_run(out, "a", "b")
    assert seen == [([], False), ([], True)] and [row["url"] for row in reader.rows("urls")][-2:] == ["a", "b"]


def test_listing_again_reads_only_what_is_new(out, monkeypatch):
    for number in range(20):
        add_run(out, str(number))
    reader, read = Folder(out), []
    reader.parts("urls")
    newest = add_run(out, "new")
    parse = Manifest.parse
    monkeypatch.setattr(Manifest, "parse", lambda *given: read.append("manifest") or parse(*given))
    monkeypatch.setattr(hash_cache, "sha256_of", lambda path: read.append(path.name) or files.sha256_of(path))
    for _ in range(3):
        reader.parts("urls")
    assert read == ["manifest"] * 3 + [f"{newest}-000000.parquet"]


def test_a_large_file_is_hashed_once_until_it_changes_whatever_its_time_says(out, monkeypatch):
    path, data, hashed = out / "large", bytes(2_000_000), []
    path.write_bytes(data)
    monkeypatch.setattr(hash_cache, "sha256_of", lambda path: hashed.append(path) or files.sha256_of(path))

    def is_sound():
        return hash_cache.HashCache().has_hash(path, files.entry_at(path), hashlib.sha256(data).hexdigest())

    assert is_sound() and is_sound() and hashed == [path]
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(b"x" + data[1:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not is_sound()
