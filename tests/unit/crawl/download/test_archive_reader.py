"""Reading records from WARC, ARC and WACZ files, whole or cut."""

import gzip
import hashlib
import zipfile

import pytest
from support.archives import record, scanned
from support.web import Answer

from dcrawl.crawl.download import archive_reader
from dcrawl.crawl.download.archive_reader import LocalArchiveReader

SITE = "http://example.org"


@pytest.mark.parametrize("form", ["members", "plain", "whole", "stored", "deflated"])
def test_a_file_in_any_form_can_be_read_from_any_record_on(tmp_path, monkeypatch, form):
    monkeypatch.setattr(archive_reader, "RECORDS_A_SCAN", 7)
    blocks = [bytes(Answer(hashlib.shake_128(str(n).encode()).hexdigest(3000 * n))) for n in range(30)]
    plain = [record(f"{SITE}/{n}", "2020-01-01", block, compress=False) for n, block in enumerate(blocks)]
    path, members = tmp_path / "archive", list(map(gzip.compress, plain))
    path.write_bytes({"plain": b"".join(plain), "whole": gzip.compress(b"".join(plain))}.get(form, b"".join(members)))
    if form in ("stored", "deflated"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_STORED if form == "stored" else zipfile.ZIP_DEFLATED) as package:
            package.writestr("archive/a.warc.gz", b"".join(members[:20]))
            package.writestr("archive/b.warc", b"".join(plain[20:]))
    captures, problems = scanned(path)
    assert problems == [] and [each.url for each, _, _ in captures] == [f"{SITE}/{n}" for n in range(30)]
    books = LocalArchiveReader()
    assert [books.read(captures[n][2], 10**6)[1] for n in (29, 3, 4, 25, 0)] == [blocks[n] for n in (29, 3, 4, 25, 0)]
    books.close()


@pytest.mark.parametrize("compress", [True, False])
def test_a_cut_at_any_byte_keeps_the_whole_records_and_is_reported(tmp_path, compress):
    first, second = (
        record(f"{SITE}/{n}", "2020-01-01", b"HTTP/1.1 200 OK\r\n\r\nText", compress=compress) for n in (1, 2)
    )
    for length in range(1, len(second) - (20 if compress else 4)):
        (tmp_path / "cut.warc").write_bytes(first + second[:length])
        captures, [problem] = scanned(tmp_path / "cut.warc")
        assert len(captures) == 1 and f"cut.warc at offset {len(first)}:" in problem.evidence, length
        assert problem.type == "truncated" or length < 5
