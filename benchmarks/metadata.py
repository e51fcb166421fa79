"""Scores dates, authors and false blockers on WCXB's pages: `DCRAWL_TEST_DATA=FOLDER python benchmarks/metadata.py`.

FOLDER/pages has `ID.html.gz` for each page, and `truth.jsonl.gz` with its `id`, `url`, `type`, `author` and `date`.
The sites are split in two by a hash of the host, so that rules can be written on one half and judged on the other.
"""

import gzip
import hashlib
import json
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.dates import read_stated_date
from dcrawl.extract.metadata import read_metadata
from dcrawl.extract.page import Page, PageRules, read_page
from dcrawl.protocols.urls import host_of, site_of

HALVES = ("first half", "second half")


def marks(truth: dict[str, Any], page: Page) -> Iterator[tuple[str, bool]]:
    """Each measure that applies to a page, and whether the page meets it."""
    yield "no blocker", page.block is None
    if truth["type"] == "article" and len(truth["date"] or "") == 10:
        moments = (read_stated_date(text or "", page.language) for text in (page.published, page.modified))
        published, modified = (moment and moment.time and str(moment.time.date()) for moment in moments)
        yield "articles: `published` is the labelled day", published == truth["date"]
        yield "articles: `published` or `modified` is", truth["date"] in (published, modified)
    if truth["author"]:
        is_right = bool(page.authors) and any(_same_person(name, truth["author"]) for name in page.authors)
        yield "pages with a labelled author: found", is_right
        if page.authors:
            yield "those of them that got `authors`: right", is_right
    else:
        yield "pages with no labelled author: none given", not page.authors


def _same_person(name: str, label: str) -> bool:
    """A label may add a title or a second author."""
    one, other = (set(re.findall(r"\w+", text.lower())) for text in (name, label))
    return one <= other or other <= one


def main(folder: Path) -> None:
    results: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    reading, parsing = [], []
    with gzip.open(folder / "truth.jsonl.gz", "rt") as lines:
        for truth in map(json.loads, lines):
            body, url = gzip.decompress((folder / f"{truth['id']}.html.gz").read_bytes()), truth["url"]
            start = time.process_time()
            tree = LexborHTMLParser(body)
            parsed = time.process_time()
            read_metadata(tree, url)
            reading.append(time.process_time() - parsed)
            parsing.append(parsed - start)
            page = read_page(
                body, url, {"content-type": "text/html; charset=utf-8"}, PageRules(None, spot_shells=False)
            )
            half = HALVES[hashlib.sha256(site_of(host_of(url)).encode()).digest()[-1] % 2]
            for name, is_met in marks(truth, page):
                results[name][half].append(is_met)
                results[name]["all"].append(is_met)
    for name, halves in sorted(results.items()):
        scores = (f"{half} {mean(each):.3f} ({sum(each)}/{len(each)})" for half, each in sorted(halves.items()))
        print(f"{name}: {', '.join(scores)}")
    print(f"CPU time for a page: metadata {1000 * mean(reading):.2f} ms, parsing {1000 * mean(parsing):.2f} ms")


if __name__ == "__main__":
    if "DCRAWL_TEST_DATA" not in os.environ:
        sys.exit(__doc__)
    main(Path(os.environ["DCRAWL_TEST_DATA"]) / "pages")
