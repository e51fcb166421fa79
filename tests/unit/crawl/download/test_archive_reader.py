"""Reading records from WARC, ARC and WACZ files, whole or cut."""

import gzip
import hashlib
import re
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


def numbered(count, compress=False):
    blocks = (bytes(Answer(hashlib.shake_128(str(n).encode()).hexdigest(40_000 * (n % 2) + 50))) for n in range(count))
    return [record(f"{SITE}/{n}", "2020-01-01", block, compress=compress) for n, block in enumerate(blocks)]


def with_length(whole, change):
    return re.sub(rb"(?<=Content-Length: )\d+", lambda stated: change(int(stated[0])).encode(), whole, count=1)


DAMAGE = {
    "short": lambda whole: with_length(whole, lambda length: str(length - 30)),
    "long": lambda whole: with_length(whole, lambda length: str(length + 30)),
    "past other records": lambda whole: with_length(whole, lambda length: str(length + 80_900)),
    "past the end": lambda whole: with_length(whole, lambda length: str(10**9)),
    "no number": lambda whole: with_length(whole, lambda length: "many"),
    "cut, and then appended to": lambda whole: whole[:-60],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("form", ["members", "plain", "whole"])
@pytest.mark.parametrize("bad", [0, 2, 3])
def test_a_record_with_a_wrong_length_costs_only_itself(tmp_path, monkeypatch, damage, form, bad):
    monkeypatch.setattr(archive_reader, "RECORDS_A_SCAN", 3)
    records = numbered(7)
    records[bad] = DAMAGE[damage](records[bad])
    forms = {"members": map(gzip.compress, records), "plain": records, "whole": [gzip.compress(b"".join(records))]}
    (path := tmp_path / "a.warc").write_bytes(b"".join(forms[form]))
    captures, [problem] = scanned(path)
    assert [each.url for each, _, _ in captures] == [f"{SITE}/{n}" for n in range(7) if n != bad]
    assert problem.type == "malformed" and problem.evidence.endswith("the records after it are read")
    assert form != "plain" or f"at offset {len(b''.join(records[:bad]))}:" in problem.evidence
    reader = LocalArchiveReader()
    assert [reader.read(place, 10**6)[0].url for _, _, place in captures] == [each.url for each, _, _ in captures]
    reader.close()


@pytest.mark.parametrize("keep", [slice(1, None), slice(-40), slice(40)])
def test_a_damaged_gzip_member_costs_only_itself(tmp_path, keep):
    records = numbered(5, compress=True)
    records[2] = records[2][keep]
    (path := tmp_path / "a.warc.gz").write_bytes(b"".join(records))
    captures, problems = scanned(path)
    assert [each.url[-1] for each, _, _ in captures] == list("0134") and len(problems) == 1


def test_stray_bytes_between_whole_records_cost_none(tmp_path):
    first, second = numbered(2)
    (path := tmp_path / "a.warc").write_bytes(first + b"disk full\n" + second)
    captures, [problem] = scanned(path)
    assert len(captures) == 2 and f"at offset {len(first)}: no WARC or ARC record starts there" in problem.evidence


def test_an_arc_record_with_a_wrong_length_costs_only_itself(tmp_path):
    block = b"HTTP/1.1 200 OK\r\n\r\nSome text"
    lines = (f"{SITE}/{n} 127.0.0.1 20200101000000 text/plain {len(block) - 3 * (n == 1)}\n" for n in range(3))
    (path := tmp_path / "a.arc").write_bytes(b"".join(line.encode() + block + b"\n" for line in lines))
    captures, problems = scanned(path)
    assert [each.url[-1] for each, _, _ in captures] == list("02") and len(problems) == 1
