"""A folder of several runs, in each of which a page and a record change and a record is new."""

from itertools import count

from .pages import page, words
from .project import api, site
from .web import as_json

KEY = "the key of a long history"


class History:
    def __init__(self, project, serve, key=KEY, **keys):
        self.project, self.tick, self.server = project, 0, serve({})
        project.env["DCRAWL_LEDGER_KEY"] = key
        self.server.routes |= {
            "/": lambda visit: page("Home", "/fixed", "/lost", text=f"The price is {self.tick} coins. {words(1)}"),
            "/fixed": page("Fixed", text=words(2)),
            "/api": lambda visit: as_json({"items": [{"id": "a", "price": self.tick}, {"id": f"n{self.tick}"}]}),
        }
        self.url = self.server.url
        project.write(site(self.url + "/"), api(self.url + "/api", deletions=False), **keys)
        self._claims = count(1)

    def add_runs(self, number, *arguments):
        for _ in range(number):
            self.tick += 1
            self.project.run(*arguments)
        return self

    def claim(self):
        """On the first version of the home page."""
        doc = next(row for row in self.project.rows("documents") if row["title"] == "Home")["doc_id"]
        text = f"The price was 1 coin, at look {next(self._claims)}"
        return self.project.ask("claim", text, "--doc", doc, "--quote", "The price is 1 coins")


def parts_in(out):
    return sorted(str(path.relative_to(out)) for path in out.rglob("*.parquet") if path.name != "0-empty.parquet")
