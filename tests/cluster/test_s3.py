"""The lock, and servers that fail or differ, with a real S3 server behind a relay."""

import json
import logging
import pickle
import tempfile
import time
from contextlib import closing
from dataclasses import replace

import pytest
import s3fs
from support.in_process import InProcessProject
from support.pages import branching
from support.project import site
from support.s3_relay import S3Relay, s3_error
from upath import UPath

from dcrawl.errors import FolderHeld, StoreError
from dcrawl.paths import locate
from dcrawl.s3 import filesystem, outages
from dcrawl.store import files, remote_lock
from dcrawl.store.folder import Folder
from dcrawl.store.remote import RemoteState
from dcrawl.store.remote_lock import RemoteLock, holder_of


@pytest.fixture
def relay(s3_server, bucket, monkeypatch):
    """This process reaches S3 through it, and tries again at once."""
    monkeypatch.setattr(filesystem, "_FIRST_PAUSE", 0)
    monkeypatch.setattr(remote_lock, "_SETTLING_SECONDS", 0)
    with closing(S3Relay(s3_server)) as made:
        monkeypatch.setenv("AWS_ENDPOINT_URL", made.url)
        filesystem._PatientFileSystem.clear_instance_cache()
        yield made
        filesystem._PatientFileSystem.clear_instance_cache()


@pytest.fixture
def folder(relay, bucket):
    files.make_folder((made := Folder(locate(bucket))).local_state)
    return made


def taken(folder, own_id="ours"):
    (lock := RemoteLock(folder)).take(own_id)
    return lock


def leave_lock(folder, seconds):
    """As the release writes one."""
    folder.lock.write_text(json.dumps({"id": "other", "holder": "process 1 on other", "until": time.time() + seconds}))


def failing(relay, times, failure=None, method="PUT"):
    left = iter(range(times))

    def answer(request):
        return failure if request.method == method and next(left, None) is not None else relay.forward(request)

    relay.answer = answer


def ignoring(*names):
    return lambda relay, request: relay.forward(
        replace(request, headers={name: value for name, value in request.headers.items() if name not in names})
    )


def refusing(status, code, name, method="PUT"):
    return lambda relay, request: (
        s3_error(status, code) if request.method == method and name in request.conditions else relay.forward(request)
    )


@pytest.mark.parametrize("before", [None, "a lock that has run out", "rubbish"])
def test_of_two_that_both_found_the_lock_free_only_one_gets_it(folder, before):
    if before:
        folder.lock.write_text("[1") if before == "rubbish" else leave_lock(folder, -1)
    first, second = RemoteLock(folder), RemoteLock(folder)
    first.take("first")
    with pytest.raises(FolderHeld, match="another run"):
        second.take("second")
    assert holder_of(folder)["id"] == "first" and first.warning is None


def test_a_lock_that_was_renewed_at_the_last_moment_is_not_taken_over(folder):
    leave_lock(folder, -1)
    late = RemoteLock(folder)
    leave_lock(folder, 60)
    for attempt in (lambda: late.take("late"), lambda: RemoteLock(folder)):
        with pytest.raises(FolderHeld, match="process 1 on other"):
            attempt()


@pytest.mark.parametrize("act", ["check", "renew", "run_out", "remove"])
def test_a_lock_that_another_has_taken_over_is_left_alone(folder, act):
    lock = taken(folder)
    leave_lock(folder, 60)
    with pytest.raises(FolderHeld):
        getattr(lock, act)()
    assert holder_of(folder)["id"] == "other"


def test_a_lock_that_was_deleted_is_not_made_again(folder):
    lock = taken(folder)
    folder.lock.unlink()
    with pytest.raises(StoreError, match="lost its lock"):
        lock.renew()


def test_every_write_of_the_lock_has_a_condition(folder, relay):
    lock = taken(folder)
    lock.renew()
    lock.remove()
    writes = [request for request in relay.requests if request.method in ("PUT", "POST", "DELETE")]
    assert all(request.conditions for request in writes) and writes[-1].method == "DELETE"
    assert holder_of(folder) is None


def test_a_write_of_the_lock_whose_reply_is_lost_still_counts(folder, relay):
    lost = set()

    def answer(request):
        reply = relay.forward(request)
        is_first = request.method == "PUT" and request.body not in lost
        return lost.add(request.body) if is_first else reply

    relay.answer = answer
    lock = taken(folder)
    lock.renew()
    assert len(lost) == 3 and lock.warning is None and holder_of(folder)["id"] == "ours"


@pytest.mark.parametrize(
    ("server", "is_warned_of"),
    [
        (ignoring("if-match", "if-none-match"), True),
        (ignoring("if-match"), True),
        (refusing(501, "NotImplemented", "if-none-match"), True),
        (refusing(400, "InvalidArgument", "if-match"), True),
        (refusing(412, "PreconditionFailed", "if-match"), True),
        (refusing(501, "NotImplemented", "if-match", "DELETE"), False),
    ],
)
def test_a_server_without_conditions_is_found_out_and_still_has_a_lock(folder, relay, server, is_warned_of):
    relay.answer = lambda request: server(relay, request)
    lock = taken(folder)
    assert bool(lock.warning) is is_warned_of
    lock.renew()
    with pytest.raises(FolderHeld):
        RemoteLock(folder)
    lock.remove()
    lock = taken(folder)
    leave_lock(folder, 60)
    with pytest.raises(FolderHeld):
        lock.renew()


def test_a_run_outlasts_outages_of_an_old_server_and_warns_of_its_lock(serve, relay, bucket, tmp_path):
    def answer(request):
        names = " ".join([*request.headers, request.headers.get("content-encoding", "")])
        if "checksum" in names or "aws-chunked" in names:
            return s3_error(400, "InvalidRequest")
        if ".parquet" in request.target and request.method == "PUT" and away:
            return away.pop()
        return ignoring("if-match", "if-none-match")(relay, request)

    relay.answer, away = answer, [None, s3_error(503, "SlowDown"), s3_error(500, "InternalError")] * 10
    project = InProcessProject(tmp_path / "project").write(site(serve(branching(3)).url + "/0"), output=bucket)
    assert "does not keep to conditional writes" in project.run().stderr
    assert not away and len(list(Folder(locate(bucket)).rows("documents"))) == 3


def test_a_bucket_that_does_not_exist_is_named_at_once(relay, bucket, tmp_path):
    relay.answer = lambda request: s3_error(404, "NoSuchBucket")
    project = InProcessProject(tmp_path / "project").write(site("http://127.0.0.1:9/"), output=bucket)
    assert f"cannot write to {bucket}: The relay says NoSuchBucket" in project.run(expect=1).stderr


def test_only_a_writer_waits_for_the_server_and_only_so_long(folder, relay, monkeypatch, caplog):
    path = folder.root / "file"
    failing(relay, 20, s3_error(503, "ServiceUnavailable"))
    with pytest.raises(OSError, match="ServiceUnavailable"):
        path.write_text("a")
    with outages.waiting_for_s3(folder.root), caplog.at_level(logging.WARNING):
        path.write_text("b")
        assert path.read_text() == "b" and caplog.text.count("S3 does not answer") == 1
        monkeypatch.setattr(outages, "PATIENCE_SECONDS", 0)
        failing(relay, 20)
        with pytest.raises(OSError, match="S3 has not answered for 0 s"):
            path.write_text("c")


def test_a_write_that_had_to_wait_is_dropped_if_the_folder_has_another_writer_by_then(folder, relay):
    state, path = RemoteState(folder), folder.root / "file"
    leave_lock(folder, 60)
    failing(relay, 1, s3_error(503, "ServiceUnavailable"))
    with pytest.raises(FolderHeld):
        path.write_text("stale")
    state.let_go()
    assert not path.exists() and holder_of(folder)["id"] == "other"


@pytest.mark.parametrize("size", [1000, 9 << 20])
def test_a_download_that_breaks_off_is_made_again(folder, relay, tmp_path, size):
    (path := folder.root / "file").write_bytes(content := b"0123456789" * (size // 10))
    cut = set()

    def answer(request):
        reply, part = relay.forward(request), request.headers.get("range")
        if request.method == "GET" and part not in cut:
            cut.add(part)
            reply.body = reply.body[:100]
        return reply

    relay.answer = answer
    files.download(path, tmp_path / "file")
    cut.clear()
    assert (tmp_path / "file").read_bytes() == path.read_bytes() == content


def test_a_delete_that_fails_is_an_error(folder, relay):
    (path := folder.root / "warc" / "a").write_text("to be redacted")
    failing(relay, 9, s3_error(403, "AccessDenied"), "DELETE")
    for delete in (
        path.unlink,
        lambda: files.remove(path.parent),
        lambda: files.move_into_place(path, path.parent / "b"),
    ):
        with pytest.raises(OSError, match="could not be deleted"):
            delete()


def test_a_lock_that_cannot_be_deleted_is_left_free(folder, relay):
    state = RemoteState(folder)
    state.ends_well = True
    failing(relay, 9, s3_error(403, "AccessDenied"), "DELETE")
    state.let_go()
    assert holder_of(folder)["until"] <= time.time()


def test_only_dcrawls_own_paths_get_its_file_system(bucket):
    assert type(pickle.loads(pickle.dumps(locate(bucket) / "a")).fs) is filesystem._PatientFileSystem
    assert type(UPath(bucket).fs) is s3fs.S3FileSystem


def test_a_file_on_its_way_up_has_no_name_that_a_kill_would_leave(folder, relay, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    seen = []
    relay.answer = lambda request: seen.extend(scratch.iterdir()) or relay.forward(request)
    with files.creating(folder.root / "file") as file:
        file.write(b"content")
    assert (folder.root / "file").read_bytes() == b"content" and seen == []
