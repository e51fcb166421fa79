"""`kind: archive` with `provider: files`."""

import base64
import gzip
import hashlib
import json
import shutil
from collections import Counter

from support.archives import record, scanned
from support.pages import html
from support.project import public_data
from support.web import Answer

SITE = "http://example.org"


def files(*paths, **keys):
    return {"kind": "archive", "provider": "files", "paths": list(map(str, paths)), **keys}


def found(project, source="s0"):
    rows = (row for row in project.rows("documents") if row["source"] == source)
    return sorted((row["url"].removeprefix(SITE), row["archived_at"].year, row["title"]) for row in rows)


def test_public_archives_have_the_records_that_warcio_counts_and_all_verify(project):
    folder = public_data("warc")
    expected = json.loads((folder / "expected.json").read_text())
    for name, counts in expected.items():
        captures, problems = scanned(folder / name)
        kinds = Counter(each.type for each, _, _ in captures)
        assert problems == [] and (kinds["response"], kinds["revisit"]) == (counts["response"], counts["revisit"]), name
        assert kinds["resource"] == counts["resource"] or "wget" in name or "space" in name, (
            "only theirs are not of the web"
        )
    project.write(*(files(folder / name) for name in expected)).run(expect=None)
    documents = Counter(row["source"] for row in project.rows("documents"))
    assert [name for number, name in enumerate(expected) if not documents[f"s{number}"]] == [
        "warcio/example-space-in-target-uri.warc.gz"
    ]
    assert documents["s0"] == 2 and project.rows("blockers") == []
    assert not any("bad_digest" in row["flags"] or "truncated" in row["flags"] for row in project.rows("documents"))
    project.verify()


def test_a_bad_file_is_a_blocker_and_the_others_are_still_read(project):
    whole = record(SITE + "/a", "2020-01-01", "A")
    for name, content in {
        "a.warc.gz": whole + whole[:200],
        "b.warc": b"Dear reader,\nthis is no archive.",
        "c.wacz": b"PK\x03\x04",
        "d.warc": b"",
    }.items():
        (project.folder / name).write_bytes(content)
    (project.folder / "e.warc.gz").write_bytes(
        record(SITE + "/b", "2020-01-01", "B") + record(SITE + "/c", "2020-01-01", bytes(Answer("x" * 9000)))
    )
    project.write(files("*.wa*"), limits={"max_body_bytes": 5000}).run(expect=3)
    assert found(project) == [("/a", 2020, "A"), ("/b", 2020, "B")]
    assert sorted((row["url"].rpartition("/")[2], row["type"]) for row in project.rows("blockers")) == [
        ("a.warc.gz", "truncated"),
        ("b.warc", "malformed"),
        ("c", "too_large"),
        ("c.wacz", "truncated"),
    ]
    project.verify()
    assert "matches no file" in project.write(files("none/*.warc")).run(expect=2).stderr


def test_stored_bodies_are_checked_before_decoding_and_either_digest_is_accepted(project):
    body = html("Page").encode()
    packed = gzip.compress(body)
    chunked = b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed), packed)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"

    def digest(data):
        return {"WARC_Payload_Digest": "sha1:" + base64.b32encode(hashlib.sha1(data).digest()).decode()}

    cases = {
        "/framed": (head + chunked, digest(chunked), []),
        "/unframed-digest": (head + chunked, digest(packed), []),
        "/dechunked": (head + packed, {}, []),
        "/decoded": (head + body, {}, []),
        "/brotli": (head.replace(b"gzip", b"br") + body, {}, []),
        "/altered": (head + body, digest(b"other"), ["bad_digest"]),
        "/cut": (head + body[:-30], {"WARC_Truncated": "length"}, ["truncated"]),
    }
    (project.folder / "a.warc.gz").write_bytes(
        b"".join(record(SITE + path, "2020-01-01", block, **more) for path, (block, more, _) in cases.items())
    )
    project.write(files("a.warc.gz")).run()
    assert {path: (row["title"], row["flags"]) for path, row in project.by_path("documents").items()} == {
        path: ("Page", case[2]) for path, case in cases.items()
    }
    assert {(row["verifiability"], row["robots_status"]) for row in project.rows("ledger")} == {
        ("archive_snapshot", "not_checked")
    }
    project.verify()


def test_revisits_are_resolved_by_whatever_they_say_or_reported_and_captures_are_chosen(project):
    def revisit(path, day, **says):
        return record(SITE + path, day, b"", "revisit", **says)

    revisits = [
        revisit("/copy", "2021-01-01", WARC_Payload_Digest="sha1:SAME"),
        revisit("/a", "2022-01-01", WARC_Refers_To_Target_URI=SITE + "/a", WARC_Refers_To_Date="2019-01-01T00:00:00Z"),
        revisit("/a", "2020-06-01"),
        revisit("/lost", "2021-01-01", WARC_Payload_Digest="sha1:OTHER"),
    ]
    originals = [
        record(SITE + "/a", "2019-01-01", "Old", WARC_Payload_Digest="sha1:SAME"),
        record(SITE + "/a", "2020-01-01", "New"),
    ]
    others = [
        record(SITE + "/a", "2023-01-01", bytes(Answer("Gone", 404))),
        record("http://other.example/", "2020-01-01", "Other"),
    ]
    (project.folder / "1.warc.gz").write_bytes(b"".join(revisits))
    (project.folder / "2.warc.gz").write_bytes(b"".join(originals + others))
    sources = [
        {"match": "example.org/*"},
        {"match": "www.example.org/a", "captures": "latest", "until": 2021},
        {"captures": "yearly", "from": "2020", "deny": "copy|lost|other"},
    ]
    project.write(*(files(".", **keys) for keys in sources)).run()
    assert found(project) == [
        ("/a", 2019, "Old"),
        ("/a", 2020, "New"),
        ("/a", 2020, "New"),
        ("/a", 2022, "Old"),
        ("/copy", 2021, "Old"),
    ]
    assert [row["archived_at"].month for row in project.rows("documents") if row["source"] == "s1"] == [6]
    assert found(project, "s2") == [("/a", 2020, "New"), ("/a", 2022, "Old")]
    assert project.blocker["url"] == SITE + "/lost" and "revisit" in project.blocker["evidence"]
    project.verify()


def test_reading_survives_kills_and_limits_and_a_later_pass_adds_only_new_captures(project):
    (project.folder / "a.warc.gz").write_bytes(
        b"".join(record(f"{SITE}/{n}", "2020-01-01", f"Page {n}") for n in range(1300))
    )
    project.write(files("*.gz", max_pages=100)).run(expect=3)
    assert len(project.rows("documents")) == 100
    project.write(files("*.gz"))
    size = lambda: sum(path.stat().st_size for path in project.out.glob("warc/*"))  # noqa: E731
    project.stop_when(lambda: size() > 500_000)
    project.run()
    assert found(project) == sorted((f"/{n}", 2020, f"Page {n}") for n in range(1300))
    (project.folder / "b.warc.gz").write_bytes(record(SITE + "/0", "2021-01-01", "Later"))
    before = size()
    project.run()
    assert project.run_json["counts"]["documents"] == 1 and size() - before < 5000
    project.verify()


def test_a_partial_capture_is_flagged_and_an_undated_one_reported(project):
    whole, body = bytes(Answer(html("Page"))), html("Page").encode()
    records = [
        record(SITE + "/short", "2020-01-01", whole[:-20]),
        record(
            SITE + "/part", "2020-01-01", bytes(Answer(body, 206, {"Content-Range": f"bytes 0-{len(body) - 1}/99999"}))
        ),
        record(SITE + "/segment", "2020-01-01", whole, WARC_Segment_Number="1"),
        record(
            SITE + "/range",
            "2020-01-01",
            bytes(Answer(body, 206, {"Content-Range": f"bytes 0-{len(body) - 1}/{len(body)}"})),
        ),
        record(SITE + "/continued", "2020-01-01", b"HTTP/1.1 100 Continue\r\n\r\n" + whole),
        record(SITE + "/undated", "9999-99-99", whole),
    ]
    (project.folder / "a.warc.gz").write_bytes(b"".join(records))
    project.write(files("a.warc.gz", max_pages=2)).run(expect=3)
    assert "without a valid WARC-Date" in (project.last_run / "report.md").read_text()
    moved = project.copy("moved")
    shutil.rmtree(project.folder)
    moved.write(files("a.warc.gz")).run()
    cut = {path: ["truncated"] for path in ("/short", "/part", "/segment")}
    assert moved.by_path("documents", "flags") == {**cut, "/range": [], "/continued": []}
    moved.verify()
