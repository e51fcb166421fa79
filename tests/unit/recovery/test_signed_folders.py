"""A recovery signs nothing that a stranger has changed."""

import gzip
import hashlib
import json

import pyarrow as pa
import pyarrow.parquet as pq
from support.damage import TABLES, flip, lost, parts, recover, remove, rows, runs
from support.over_time import traces

from dcrawl.store.warc.salvage import sound_records
from dcrawl.store.warc.writing import WarcRecord

FORGED = "forgedword"


def forge(part, target=None):
    table = pq.read_table(part)
    column = "text" if "text" in table.schema.names else "claim"
    forged = table.set_column(table.schema.get_field_index(column), column, pa.array([FORGED] * len(table)))
    pq.write_table(forged, target or part)


def kept_traces(project):
    return [name for name in traces(project.out, FORGED) if not name.startswith("set-aside/")]


def test_it_needs_the_same_key(signed):
    remove(signed.out / "state")
    before = signed.fingerprint()
    for key in ("", "another"):
        signed.env["DCRAWL_LEDGER_KEY"] = key
        assert "needs the same key" in signed.dcrawl("recover", signed.file, expect=2).stderr
    assert signed.fingerprint() == before


def test_forged_parts_and_runs_are_set_aside_and_the_true_rows_come_back(signed, whole_signed):
    made_up = "29990101T000000.000Z"
    (signed.out / "runs" / made_up).mkdir()
    (signed.out / "runs" / made_up / "diagnostics.jsonl").write_text(FORGED)
    for name in (".x.parquet", f"{made_up}-000000.parquet"):
        forge(parts(signed, "documents")[-1], signed.out / "documents" / name)
    forge(parts(signed, "documents")[1])
    forge(parts(signed, "ledger")[1])
    remove(signed.out / "state")
    assert lost(recover(signed, expect=3)) == [("rows", "runs")]
    for table in TABLES:
        assert rows(signed, table) == rows(whole_signed, table)
    assert signed.verify()["not_checked"] == [] and kept_traces(signed) == []


def test_a_forged_csv_brings_no_claim_back(signed):
    remove(parts(signed, "ledger")[1])
    csv = signed.out / "ledger.csv"
    csv.write_bytes(csv.read_bytes().replace(b",'=", f",{FORGED} ".encode()))
    assert lost(recover(signed, expect=3)) == [("claims", "ledger")] and kept_traces(signed) == []


def test_a_forged_record_is_not_kept_though_its_digests_are_right(signed, server):
    warc = parts(signed, "warc")[1]
    data, [old] = warc.read_bytes(), [each for each in sound_records(warc) if each.url == server.url + "/tides"][:1]
    head = f"HTTP/1.1 200 OK\r\nContent-Length: {len(FORGED)}\r\n\r\n".encode()
    new = WarcRecord(
        "response", old.date, old.content_type, head + FORGED.encode(), headers={"WARC-Target-URI": old.url}
    )
    packed = b"".join(new.gzipped())
    assert FORGED.encode() in gzip.decompress(packed)
    warc.write_bytes(data[: old.offset] + packed.ljust(old.length, b"\0") + data[old.offset + old.length :])
    [loss] = recover(signed, expect=3)["lost"]
    assert old.url in [row["url"] for row in loss["rows"]] and kept_traces(signed) == []
    assert server.url + "/1" not in [row["url"] for row in loss["rows"]] and signed.verify()


def test_a_manifest_that_was_made_to_fit_is_not_believed(signed, whole_signed):
    forge(part := parts(signed, "ledger")[-1])
    path = signed.last_run / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["files"][0] |= {"size": part.stat().st_size, "sha256": hashlib.sha256(part.read_bytes()).hexdigest()}
    path.write_text(json.dumps({name: value for name, value in manifest.items() if name != "signature"}))
    stateless = signed.copy(signed.folder.name + "-stateless")
    remove(stateless.out / "state")
    assert "DCRAWL_TRUST_RUN" in stateless.dcrawl("recover", stateless.file, expect=1).stderr
    assert len(runs(stateless)) == 5
    recover(signed)
    assert rows(signed, "ledger") == rows(whole_signed, "ledger") and signed.verify() and kept_traces(signed) == []


def test_the_state_vouches_for_a_run_whose_manifest_is_lost(signed, whole_signed):
    flip(signed.last_run / "manifest.json")
    remove(runs(signed)[0] / "manifest.json")  # A redaction has since rewritten some of its files.
    assert lost(recover(signed, expect=3)) == [("files", "runs")]
    for name in (f"{runs(signed)[0].name}/run.json", f"{runs(signed)[4].name}/manifest.json"):
        assert (signed.out / "runs" / name).read_bytes() == (whole_signed.out / "runs" / name).read_bytes()
    assert signed.verify()["not_checked"] == []


def test_the_users_word_keeps_a_run_that_nothing_vouches_for(signed, whole_signed):
    remove(signed.out / "state")
    remove(signed.last_run / "manifest.json")
    signed.env["DCRAWL_TRUST_RUN"] = signed.last_run.name
    assert recover(signed)["lost"] == [] and rows(signed, "ledger") == rows(whole_signed, "ledger")
    del signed.env["DCRAWL_TRUST_RUN"]
    signed.verify()


def test_a_folder_that_went_on_with_another_key_is_sound(signed, server):
    signed.env |= {"DCRAWL_LEDGER_KEY": "a new key", "DCRAWL_TRUST_RUN": signed.last_run.name}
    signed.run("--source", "boats")
    del signed.env["DCRAWL_TRUST_RUN"]
    remove(signed.out / "state")
    assert [each["path"] for each in recover(signed)["mended"]] == ["state"]
