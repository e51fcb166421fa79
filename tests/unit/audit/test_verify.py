"""What `verify` finds in a signed folder."""

import hashlib
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from record_fixture import KEY, unpack

from dcrawl.audit.verifying.verify import verify
from dcrawl.store.folder import Folder


def flip(path, at=-40):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def first(out, pattern):
    return min(out.glob(pattern))


def forge_row(out, **values):
    """Change a row and mend the hashes, as someone without the key could."""
    part, manifest = max(out.glob("documents/2*")), max(out.glob("runs/*/manifest.json"))
    table = pq.read_table(part)
    pq.write_table(pa.Table.from_pylist([{**row, **values} for row in table.to_pylist()], table.schema), part)
    content = json.loads(manifest.read_text())
    entry = next(entry for entry in content["files"] if entry["path"].startswith("documents/"))
    entry.update(size=part.stat().st_size, sha256=hashlib.sha256(part.read_bytes()).hexdigest())
    manifest.write_text(json.dumps(content))


def strip_signature(out):
    manifest = max(out.glob("runs/*/manifest.json"))
    manifest.write_text(json.dumps({k: v for k, v in json.loads(manifest.read_text()).items() if k != "signature"}))


def drop_last_line(path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))


TAMPERING = {
    "has changed since": lambda out: flip(first(out, "warc/*")),
    "is missing": lambda out: first(out, "warc/*").unlink(),
    "cannot be read": lambda out: first(out, "documents/2*").write_bytes(b"junk"),
    "blockers.md has changed": lambda out: flip(first(out, "runs/*/blockers.md")),
    "is in no run's manifest": lambda out: shutil.copy(first(out, "documents/2*"), out / "documents" / "more.parquet"),
    "0-empty.parquet is in no": lambda out: shutil.copy(first(out, "urls/2*"), first(out, "urls/0-*")),
    "does not follow": lambda out: shutil.rmtree(first(out, "runs/*")),
    "the manifest of run": lambda out: max(out.glob("runs/*/manifest.json")).unlink(),
    "manifest.json cannot be read": lambda out: first(out, "runs/*/manifest.json").write_text("[]"),
    "ledger.csv differs": lambda out: drop_last_line(out / "ledger.csv"),
    "signature of ledger.csv is wrong": lambda out: flip(out / "ledger.csv.hmac"),
    "ledger.csv is not signed": lambda out: (out / "ledger.csv.hmac").unlink(),
    "newest manifest is not signed": strip_signature,
    "manifest.json is wrong": lambda out: forge_row(out, title="Forged"),
    "does not match its content_hash": lambda out: forge_row(out, text="Forged"),
    "record of another URL": lambda out: forge_row(out, url="http://127.0.0.9/"),
    "not made from the body": lambda out: forge_row(out, body_hash="0" * 64),
    "bad record": lambda out: forge_row(out, warc_offset=7),
    "no place in the folder": lambda out: forge_row(out, warc_file="../job.yaml"),
}


@pytest.mark.parametrize("finding", TAMPERING)
def test_verify_finds_tampering(tmp_path, finding):
    out = unpack("format-1-signed", tmp_path / "out")
    assert verify(Folder(out), KEY.encode()).problems == []
    TAMPERING[finding](out)
    assert any(finding in problem for problem in verify(Folder(out), KEY.encode()).problems)
