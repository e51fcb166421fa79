"""WARC files written by warcio, and stand-ins for the Wayback Machine and Common Crawl."""

import gzip
import io
import json
import re
from datetime import UTC, datetime
from email.utils import format_datetime

from warcio.warcwriter import WARCWriter

from dcrawl.crawl.download.archive_reader import FilePlace, LocalArchiveReader

from .pages import html
from .web import Answer, as_json, moved, text_file


def record(url, date, block, kind="response", compress=True, **headers):
    """One record. `block` is bytes, or the title of a page."""
    if isinstance(block, str):
        block = bytes(Answer(html(block)))
    fields = {"WARC-Date": f"{date}T00:00:00Z", **{name.replace("_", "-"): value for name, value in headers.items()}}
    writer = WARCWriter(saved := io.BytesIO(), gzip=False)
    # warcio would rewrite an HTTP reply that it is told about.
    writer.write_record(
        writer.create_warc_record(
            url, "metadata", io.BytesIO(block), len(block), "application/http", warc_headers_dict=fields
        )
    )
    data = saved.getvalue().replace(b"WARC-Type: metadata", f"WARC-Type: {kind}".encode(), 1)
    if "WARC_Payload_Digest" not in headers:
        data = re.sub(rb"WARC-Payload-Digest: \S+\r\n", b"", data, count=1)
    return gzip.compress(data) if compress else data


def wayback(captures, rows_a_page=1000):
    """Routes for `captures`: by (timestamp, url), a page's title or an Answer."""

    def index(visit):
        asked, start = (
            visit.query["url"].rstrip("*").removeprefix("http://"),
            int(visit.query.get("resumeKey", "k%3A0")[4:]),
        )
        found = sorted(
            (url, at, str(getattr(copy, "status", 200)))
            for (at, url), copy in captures.items()
            if url.removeprefix("http://").startswith(asked)
        )
        rows = [list(row) for row in found[start : start + rows_a_page]]
        key = [[], [f"k%3A{start + rows_a_page}"]] if len(rows) == rows_a_page else []
        return as_json([["original", "timestamp", "statuscode"], *rows, *key] if rows else [])

    def replay(visit):
        at, _, url = visit.target.removeprefix("/web/").partition("id_/")
        if (at, url) not in captures:
            others = [other for other, same in captures if same == url]
            return moved(f"/web/{max(others)}id_/{url}") if others else Answer("Not archived", 404)
        copy = captures[at, url]
        copy = Answer(html(copy)) if isinstance(copy, str) else copy
        moment = format_datetime(datetime.strptime(at, "%Y%m%d%H%M%S").replace(tzinfo=UTC), usegmt=True)
        return Answer(copy.body, copy.status, {**copy.headers, "Memento-Datetime": moment})

    return {"/cdx/search/cdx": index, "*": replay}


def common_crawl(crawls):
    """Routes for `crawls`: by id, its pages, each a list of (url, day, title)."""
    data, routes = bytearray(), {"/robots.txt": text_file("User-agent: *\nDisallow: /")}

    def line(url, day, title):
        member = record(url, day, title)
        data.extend(member)
        place = {"filename": "data.warc.gz", "offset": str(len(data) - len(member)), "length": str(len(member))}
        return json.dumps({"url": url, "timestamp": day.replace("-", "") + "000000", "status": "200", **place})

    def index(pages):
        def serve(visit):
            if "showNumPages" in visit.query:
                return as_json({"pages": len(pages) + 1})
            if (number := int(visit.query["page"])) >= len(pages):
                return as_json({"message": f"Page {number} invalid"}, 400)
            return text_file(pages[number]) if pages[number] else as_json({"message": "No Captures found"}, 404)

        return serve

    def part(visit):
        first, last = map(int, visit.headers["range"].removeprefix("bytes=").split("-"))
        return Answer(bytes(data[first : last + 1]), 206)

    for name, pages in crawls.items():
        routes[f"/{name}-index"] = index(["\n".join(line(*capture) for capture in page) for page in pages])
    listed = [
        {"id": name, "from": f"{name[-4:]}-01-01T00:00:00", "to": f"{name[-4:]}-12-31T00:00:00"} for name in crawls
    ]
    return {**routes, "/collinfo.json": as_json(listed), "/data.warc.gz": part}


def scanned(path):
    reader, place, captures, problems = LocalArchiveReader(), FilePlace(str(path)), [], []
    while place:
        scan = reader.scan(place)
        captures, place = captures + scan.captures, scan.following
        problems += filter(None, [scan.problem])
    reader.close()
    return captures, problems
