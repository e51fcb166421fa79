"""A small web about a viaduct, with a table, papers and their PDFs, and an API that is told who asks."""

import os
from unittest import mock

from dcrawl.api.collecting import RunRequest, run
from dcrawl.api.research.claiming import Proposal, claim_many
from dcrawl.audit.quotes import id_of
from dcrawl.demo.files import pdf

from .demo_site import CommandLine
from .in_process import in_this_process
from .pages import page, words
from .project import Project, api, site
from .web import Answer, Site, as_json

CONTACT = "asker@example.org"
OPENED, ARCHES = "The viaduct was opened in June 1887.", "Work on the viaduct ended in 1887, with nineteen arches."
SURVEYED, PRINTED = "The survey found cracks in three piers.", "Cracks were found in three of the piers."
PLAN = {"question": "When was the viaduct opened?"}
_TABLE = "<table><tr><th>Level<th>Dirty read<th>Span<tr><td>Uncommitted<td>Allowed, but not in PG<td>41<tr><td>Loose<td>Allowed<td>57</table>"
_WORKS = [
    {"id": 1, "title": "Piers under load", "DOI": "10.5555/PIERS", "abstract": SURVEYED},
    {"id": 2, "title": "Mortar", "url": "https://example.org/mortar", "abstract": f"{SURVEYED} Ask x.y@example.net."},
    {"id": 3, "abstract": "Write to x.y@example.net if the survey found cracks in three piers."},
]


def _pdf(title, *more):
    return Answer(pdf(title, PRINTED, *more), content_type="application/pdf")


def _paper(title, *links, head=""):
    return page(title, *links, text=f"{words(title, 40)} {SURVEYED}", head=head)


def routes():
    tags = '<meta name="citation_doi" content="10.5555/piers"><meta name="citation_pdf_url" content="/files/81">'
    return {
        "/opened": page("Opening", text=f"{words(1, 40)} {OPENED} {words(2, 20)}"),
        "/arches": page("Arches", text=f"{words(3, 40)} {ARCHES} {words(4, 20)}"),
        "/levels": page("Levels", body=_TABLE),
        "/declared": _paper("Piers under load", '<a href="/files/81">read</a>', head=tags),
        "/files/81": _pdf("", "First."),
        "/offered": _paper("Arch", '<a href="/files/82">Download PDF</a>'),
        "/files/82": _pdf("", "Second, and different."),
        "/listing": _paper("Papers", '<a href="/files/83">PDF</a>', '<a href="/files/84">PDF</a>'),
        "/files/83": _pdf("Third", "Nothing here has to do with the others."),
        "/files/84": _pdf("Fourth", "doi:10.5555/piers", "Accepted manuscript, kept by a library."),
        "/works": as_json({"items": _WORKS}),
        "/closed": Answer(f"No access for {CONTACT}", status=403),
    }


def collect_study(folder):
    server = Site("127.0.0.1", routes(), None)
    try:
        pages = site(
            *(server.url + path for path in "/opened /arches /levels /declared /offered /listing".split()),
            render="never",
        )
        services = (api(server.url + path, params={"mailto": CONTACT}) for path in ("/works", "/closed"))
        project = Project(folder).write(pages, *services, research=PLAN, contact=CONTACT)
        with in_this_process(), mock.patch.dict(os.environ, DCRAWL_LEDGER_KEY=""):
            run(RunRequest(project.file))
    finally:
        server.close()
    return project


class Study(CommandLine):
    def claim_all(self, *claims, **options):
        """In one run. Each is a text, a page's path or a record's key, and a quote."""
        records = {int(row["key"]): id_of(row) for row in self.project.rows("records/s1")}
        proposals = [Proposal(text, records.get(at) or self.doc(at), quote, **options) for text, at, quote in claims]
        return [result.claim for result in claim_many(self.out, proposals)]

    def cover(self, **options):
        opened, finished = "The viaduct opened in 1887.", "The viaduct was finished in 1887."
        return self.claim_all((opened, "/opened", OPENED), (finished, "/arches", ARCHES), **options)

    def plan(self, **keys):
        self.edit_job(lambda job: job["research"].update(keys))

    def review(self, number, verdict, by, *more, expect=0):
        return self.json("review", number, "--verdict", verdict, "--by", by, *more, expect=expect)

    def report(self, answer, *more, expect=0):
        (file := self.project.folder / "answer.md").write_text(answer)
        return self.json("report", "--answer", file, *more, expect=expect)

    def written(self, name="report.md"):
        return (self.home / name).read_text()
