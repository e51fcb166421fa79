"""Web archives' indexes."""

from support.project import public_data

from dcrawl.crawl.spiders.archives.commoncrawl import crawls_for
from dcrawl.protocols.archives.cdx import Selection, read_index
from dcrawl.protocols.services.replies import parse_reply

DEAD = "http://dead.example"


def test_recorded_index_replies():
    def read(name):
        return read_index((public_data("replies") / name).read_bytes())

    first = read("wayback/cdx-page-with-resume-key.txt")
    assert (len(first.snapshots), first.resume_key) == (25, "com%2Ccnn%29%2F+2001041400593%3A")
    assert (
        len(Selection(captures="all").chosen(first.snapshots)) == len({each.timestamp for each in first.snapshots}) < 25
    )
    assert read("wayback/cdx-last-page.txt").snapshots == [] and read("wayback/cdx-blocked-403.txt").type == "forbidden"
    assert read("wayback/cdx-output-json.json").snapshots[0][:3] == (
        "http://www.commoncrawl.org:80/",
        "20080328041443",
        "200",
    )
    assert read("commoncrawl/index-page.jsonl").snapshots[0][4:] == (667474763, 7063)
    crawls = parse_reply(public_data("replies/commoncrawl/collinfo.json").read_bytes(), "").document
    assert crawls_for(Selection(), crawls) == ["CC-MAIN-2025-33"]
    assert crawls_for(Selection(since="202507", captures="all"), crawls) == ["CC-MAIN-2025-30", "CC-MAIN-2025-33"]
    assert read_index(b"<html><body>Down for repairs").type == read_index(b"Server too busy").type == "malformed"


def test_a_revisit_of_an_error_page_is_not_the_latest_capture():
    lines = [("2019", "200", "GOOD"), ("2020", "404", "GONE"), ("2021", "-", "GONE")]
    index = "".join(f"key {year}0101000000 {DEAD}/ text/html {status} {digest} 9\n" for year, status, digest in lines)
    assert [each.timestamp[:4] for each in Selection().chosen(read_index(index.encode()).snapshots)] == ["2019"]
