"""Searches that find made-up papers, and a review of them."""

import csv
import io

from support.pages import words
from support.project import api
from support.web import Answer, as_json

FIELDS = {"title": "title", "doi": "doi", "abstract": "abstract", "year": {"path": "year", "type": "int"}}


def title_of(number):
    return " ".join(words(f"title {number}").replace(".", "").split()[:8]).capitalize()


def paper(number, **own):
    about = {"title": title_of(number), "abstract": words(f"abstract {number}"), "year": 1990 + number % 30}
    return {"id": f"p{number}", "doi": f"10.1000/p{number}", **about, **own}


def doi(number):
    return f"10.1000/p{number}"


class Review:
    """Each search is a list of papers, or of their numbers, which may be changed between runs."""

    def __init__(self, project, serve, **searches):
        self.project, self.searches = project, searches
        self.server = serve({"*": self._answer})
        self.write()
        project.run()

    def source(self, name, **keys):
        return api(f"{self.server.url}/{name}", name=name, total="total", fields=FIELDS, min_delay=0, **keys)

    def write(self):
        self.project.write(*map(self.source, self.searches))

    def _answer(self, visit):
        if visit.is_for_policy:
            return Answer(status=404)
        found = [paper(each) if isinstance(each, int) else each for each in self.searches[visit.path[1:]]]
        return as_json({"total": len(found), "items": found})

    def screen(self, *arguments, **options):
        return self.project.ask("screen", *arguments, **options)

    def refusal(self, *arguments):
        return self.project.dcrawl("screen", self.project.out, *arguments, expect=2).stderr

    def decide(self, ruling, numbers, by, *more):
        return self.screen(ruling, *map(doi, numbers), "--by", by, *more)

    def to_screen(self, *arguments):
        return sorted(int(work["identifiers"]["doi"].removeprefix(doi(""))) for work in self.screen("list", *arguments))

    def sql(self, query):
        return [tuple(row.values()) for row in self.project.ask("sql", query)]

    def sheet(self, name, *arguments):
        """Its rows, by their papers' numbers."""
        self.screen("export", path := self.project.folder / name, *arguments)
        rows = csv.DictReader(io.StringIO(path.read_text("utf-8-sig")))
        return {int(row["doi"].removeprefix(doi(""))): row for row in rows}

    def read_back(self, rows, *arguments, name="filled.csv", **options):
        with (path := self.project.folder / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return self.screen("import", path, *arguments, **options)
