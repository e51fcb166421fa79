"""A seeded web that misbehaves, and knows what a faultless crawl of it would hold."""

import gzip
import random
import socket
import struct
import time
from collections import Counter

from support.pages import html, page, words
from support.web import Answer, Site, Visit, as_json, moved, text_file

TIMEOUT = 2
MOST_BYTES = 5_000_000
CRAWL_DELAY = 0.1
RETRY_AFTER = 1
RECORDS_A_PAGE = 7
# What may come of each kind of page: a document, or a blocker of some type.
FATES = {
    "reset": {"document"},
    "stall": {"document"},
    "storm": {"document"},
    "huge": {"document"},
    "nested": {"document", "processing_error"},
    "drip": {"truncated"},
    "endless": {"too_large"},
    "bomb": {"too_large"},
    "private": {"robots"},
}
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
_BOMB = gzip.compress(bytes(200_000_000), 1)


class UnrulySite:
    """A tree of sound pages. Every so often one links to a page that misbehaves, and that has no links itself."""

    def __init__(self, address: str, pages: int, seed: int, *, asks_for_delay: bool) -> None:
        self.pages, self.crawl_delay = pages, CRAWL_DELAY * asks_for_delay
        self.refusals: list[Visit] = []
        count = max(pages // 40, len(FATES))
        places = random.Random(f"{seed} {address}").sample(range(pages), count)
        self.unruly = {place: list(FATES)[number % len(FATES)] for number, place in enumerate(places)}
        self._asked: Counter[str] = Counter()
        self._storm = 0
        rules = f"User-agent: *\nDisallow: /private\nCrawl-delay: {self.crawl_delay}"
        self.server = Site(address, {"/robots.txt": text_file(rules), "*": self._answer})

    @property
    def fates(self) -> dict[str, set[str]]:
        sound = {f"{self.server.url}/page/{number}": {"document"} for number in range(self.pages)}
        unruly = {f"/{kind}/{number}": FATES[kind] for number, kind in self.unruly.items()}
        # A storm may meet a page's last attempt.
        last_visits = {visit.path: visit for visit in self.server.visits if visit.path in unruly}
        unruly |= {path: {"rate_limited"} for path, visit in last_visits.items() if visit in self.refusals}
        return sound | {self.server.url + path: fates for path, fates in unruly.items()}

    def _answer(self, visit: Visit) -> Answer | None:
        kind, _, number = visit.path[1:].partition("/")
        self._asked[visit.target] += 1
        is_first = self._asked[visit.target] == 1
        self._storm = 3 if kind == "storm" and is_first else self._storm
        if self._storm:
            self._storm -= 1
            self.refusals.append(visit)
            return Answer("Slow down", 429, {"Retry-After": RETRY_AFTER})
        name = self.server.url + visit.path
        match kind:
            case "page":
                return page(name, *self._links(int(number)))
            case "old":
                return moved(f"/page/{number}")
            case "records":
                return self._records(visit, is_first)
            case "reset" if is_first:
                visit.connection.sendall(bytes(page(name))[:300])
                visit.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return None
            case "stall" if is_first:
                time.sleep(TIMEOUT + 1)
            case "huge":
                return page(name, body=f"<p>{words(name)}</p>" * 4000)
            case "nested":
                return Answer(html(name, body="<div><b>" * 20_000 + words(name)))
            case "bomb":
                return Answer(_BOMB, headers={"Content-Encoding": "gzip"})
            case "drip" | "endless":
                visit.connection.sendall(_HEAD)
                while True:  # until the client hangs up
                    visit.connection.sendall(b"x" if kind == "drip" else b"x" * 65536)
                    time.sleep(0.1 * (kind == "drip"))
        return page(name)

    def _links(self, number: int) -> list[str]:
        children = range(4 * number + 1, min(4 * number + 5, self.pages))
        links = [f"/{'old' if child % 17 == 0 else 'page'}/{child}" for child in children]
        return [*links, "/page/0", *([f"/{self.unruly[number]}/{number}"] if number in self.unruly else [])]

    def _records(self, visit: Visit, is_first: bool) -> Answer | None:
        start = int(visit.query.get("cursor", 0))
        if is_first and start % 5 == 1:
            return None
        keys = range(start, min(start + RECORDS_A_PAGE, self.pages))
        following = keys.stop if keys.stop < self.pages else None
        return as_json({"total": self.pages, "next": following, "items": [{"id": key} for key in keys]})
