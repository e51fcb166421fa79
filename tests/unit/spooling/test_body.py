import os
import pickle
import resource
import socket
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcrawl.crawl.pool.messages import LENGTH_BYTES, Received, frame
from dcrawl.spooling import body as bodies
from dcrawl.spooling.body import PIECE_BYTES, Body
from dcrawl.spooling.files import SpoolError


@given(st.lists(st.binary(max_size=30), max_size=8), st.integers(0, 150), st.integers(0, 150))
def test_a_body_reads_as_its_bytes_do_wherever_it_is_kept(pieces, start, end):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bodies, "PIECE_BYTES", 20)
        whole, body = b"".join(pieces), Body.joined(pieces)
        assert (body.extent is None) == (len(whole) <= 20)
        assert (len(body), bytes(body), b"".join(body.pieces(7))) == (len(whole), whole, whole)
        assert body.read(start, end) == bytes(body.part(start, end)) == whole[start:end]
        assert body.part(start).read(1, end) == whole[start:][1:end]
        assert whole[start:end] in body or not whole[start:end]
        assert b"not in it" not in body and pickle.loads(pickle.dumps(body)) == whole


def test_a_large_body_can_be_opened_as_a_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as package:
        package.writestr("large", bytes(2 * PIECE_BYTES))
        package.writestr("small", "words")
    body = Body.joined([b"before", (tmp_path / "a.zip").read_bytes()]).part(6)
    assert body.extent and zipfile.ZipFile(body.open()).read("small") == b"words"


def test_its_file_has_no_name_and_is_closed_with_its_last_part(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    part = Body.joined([bytes(2 * PIECE_BYTES)]).part(5)
    descriptor = part.extent.file.descriptor
    assert os.fstat(descriptor).st_nlink == 0 and not list(tmp_path.iterdir())
    del part
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(descriptor)


def test_a_full_disk_is_named_with_its_cure():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (PIECE_BYTES, before[1]))
    try:
        with pytest.raises(SpoolError, match=r"temporary file in /.*: File too large; .* TMPDIR"):
            Body.joined([bytes(2 * PIECE_BYTES)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_large_bodies_go_to_another_process_without_being_copied():
    sent = [Body.joined([bytes([number]) * 2 * PIECE_BYTES]).part(number) for number in (1, 2)] + [Body(b"small")]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        message = frame(sent, ours)
        assert len(message) < 1000 and Received(message[LENGTH_BYTES:], theirs).load() == sent
