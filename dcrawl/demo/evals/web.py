"""The demo web with the tasks' pages, a directory and a search."""

import re
from html import escape
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qs

import yaml

from dcrawl.demo.files import pdf
from dcrawl.demo.server import DemoServer
from dcrawl.demo.site import NOTICES, DemoReply, page

_MOST_RESULTS = 8
_OF_THE_DEMO = {
    **{f"/notices/{slug}": title for slug, (title, _) in NOTICES.items()},
    "/bylaws.pdf": "Harbour bylaws",
    "/boats?page=1": "Register of boats",
}


class EvalServer(DemoServer):
    """Serves all that the tasks need."""

    def __init__(self, port: int) -> None:
        super().__init__(port)
        added = yaml.safe_load((files(__package__) / "web.yaml").read_bytes())
        self.site |= {path: _reply(facts) for path, facts in added.items()}
        self._titles = _OF_THE_DEMO | {path: each["title"] for path, each in added.items() if each.get("listed", True)}
        about = '<p>To search these pages, ask for <a href="/search?q=ferry">/search?q=WORDS</a>.</p>'
        self.site["/directory"] = page("Directory of the town's pages", about + self._links(sorted(self._titles)))

    def answer(self, target: str) -> DemoReply:
        path, _, query = target.partition("?")
        if path != "/search":
            return super().answer(target)
        words = " ".join(parse_qs(query).get("q", ()))
        stems = {word[:5] for word in re.findall(r"\w{3,}", words.lower())}
        texts = {each: f"{title} {self._text(each)}".lower() for each, title in self._titles.items()}
        # A word counts for more, the fewer pages have it.
        found = [[each for each, text in texts.items() if stem in text] for stem in sorted(stems)]
        scores = {each: sum(1 / len(pages) for pages in found if each in pages) for each in texts}
        best = sorted(filter(scores.get, scores), key=lambda each: -scores[each])[:_MOST_RESULTS]
        return page(
            "Search results", f"<p>The search for {escape(words)} found {len(best)} pages.</p>{self._links(best)}"
        )

    def _text(self, path: str) -> str:
        return re.sub(
            r"<[^>]*>", " ", self.site[path].body.decode().partition("</h1>")[2] or self.site[path].body.decode()
        )

    def _links(self, paths: list[str]) -> str:
        return "".join(f'<p><a href="{path}">{escape(self._titles[path])}</a>, at {path}</p>' for path in paths)


def _reply(facts: dict[str, Any]) -> DemoReply:
    if "csv" in facts:
        return DemoReply(facts["csv"].encode(), 200, (("Content-Type", "text/csv; charset=utf-8"),))
    if "pdf" in facts:
        return DemoReply(pdf(facts["title"], *facts["pdf"]), 200, (("Content-Type", "application/pdf"),))
    day = facts.get("date")
    head = f'<meta property="article:published_time" content="{day}T09:00:00Z">' if day else ""
    reply = page(facts["title"], f"<article>{f'<p>Published on {day}.</p>' * bool(day)}{facts['html']}</article>", head)
    return reply._replace(body=reply.body.replace(b'lang="en"', f'lang="{facts.get("language", "en")}"'.encode(), 1))
