"""Sites that link to each other and copy each other, and an API. Each goes on until it is told to end.

So no fault comes too late on a fast machine, and a later crawl finds the very same web.
"""

import random
from collections import Counter
from functools import partial

from machines import NETWORKS
from support.pages import page, words
from support.web import Answer, Site, Visit, as_json, moved, text_file

DELAY, CRAWL_DELAY = 0.4, 0.6
INPUTS = [f"port{number}" for number in range(6)]
_OPEN_SITES, _COOKIE_SITES = 6, 2
ADDRESSES = [f"{NETWORKS['outer']}.{101 + number}" for number in range(_OPEN_SITES + _COOKIE_SITES + 1)]


class LinkedWeb:
    """`requests_from` counts what each client's address has asked for."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._furthest: dict[str, Counter[object]] = {"records": Counter(), "pages": Counter()}  # by input or site
        self._ended: dict[str, Counter[object]] = {}
        self.requests_from: Counter[str] = Counter()
        *addresses, last = ADDRESSES
        self.sites = [Site(address, {"*": partial(self._page, number)}) for number, address in enumerate(addresses)]
        self.cookie_sites = self.sites[_OPEN_SITES:]
        self.api = Site(last, {"*": self._records})
        for site in self.sites:
            site.routes["/robots.txt"] = text_file("User-agent: *\nDisallow: /private")
        self.ask_for_delay(CRAWL_DELAY)

    def ask_for_delay(self, seconds: float) -> None:
        self.sites[0].routes["/robots.txt"] = text_file(f"User-agent: *\nDisallow: /private\nCrawl-delay: {seconds}")

    def job(self, delay: float = DELAY, **keys: object) -> dict[str, object]:
        listing = {"kind": "api", "url": self.api.url + "/{{value}}", "each": INPUTS, "records": "items", "key": "id"}
        listing |= {"paginate": {"type": "cursor", "param": "cursor", "path": "next"}, "max_pages": None}
        crawl = {"kind": "site", "urls": [f"{site.url}/page/0" for site in self.sites], "max_depth": None}
        sources = [{"name": "records", **listing}, {"name": "pages", **crawl, "max_pages": None}]
        return {"name": "soak", "workers": 1, "politeness": {"delay": delay}, "sources": sources, **keys}

    def servers_of(self, source: str) -> list[Site]:
        return [self.api] if source == "records" else self.sites

    def end(self, source: str) -> None:
        self._ended[source] = self._furthest[source].copy()

    def _goes_on(self, source: str, chain: object, place: int, visit: Visit) -> bool:
        """What was served before the end stays as it was."""
        self._furthest[source][chain] = max(self._furthest[source][chain], place)
        self.requests_from[visit.connection.getpeername()[0]] += 1
        return source not in self._ended or place <= self._ended[source][chain]

    def _records(self, visit: Visit) -> Answer:
        place = int(visit.query.get("cursor", 0))
        following = place + 1 if self._goes_on("records", visit.path, place, visit) else None
        names = [f"{visit.path[1:]}-{place}-{number}" for number in range(5)] + [f"in-every-input-{place}"]
        return as_json({"items": [{"id": name, "text": words(name, 20)} for name in names], "next": following})

    def _page(self, number: int, visit: Visit) -> Answer:
        kind, place = visit.path.split("/")[1], int(visit.path.split("/")[2])
        goes_on = self._goes_on("pages", number, place, visit)
        if kind == "moved":
            return moved(f"{self.sites[(number + 1) % _OPEN_SITES].url}/page/{place // 2}", 301)
        if kind == "gone":
            return Answer("Gone", 404)
        dice, title = random.Random(f"{self._seed} {number} {place}"), f"Page {place} of site {number}"
        links = [f"/page/{place + 1}"] if goes_on else []
        links += [f"{dice.choice(self.sites[:_OPEN_SITES]).url}/page/{dice.randint(0, place // 2)}"]
        links += [f"/{other}/{place}" for other in ("moved", "gone", "private") if dice.random() < 0.1]
        if number >= _OPEN_SITES:  # No other site links here, so each page follows the one that gave its cookie.
            return page(title, *links, headers={"Set-Cookie": f"next={place + 1}; Path=/"})
        if place % 4 == 3:  # Every site has this text, and every other time with a word of its own.
            text = words(f"{self._seed} {place}", 300) + (f" Site{number}." if place % 8 == 7 else "")
            return page(f"Story {place}", *links, text=text)
        return page(title, *links, text=words(f"{self._seed} {title}", 200))
