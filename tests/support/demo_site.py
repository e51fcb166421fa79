"""The demo site, and commands called in this process on a copy of what was collected from it."""

import json
import os
from unittest import mock

import yaml

from dcrawl.api.collecting import RunRequest, run
from dcrawl.api.jobs import approve_plan
from dcrawl.cli.main import main
from dcrawl.demo.server import serving
from dcrawl.demo.site import page

from .in_process import in_this_process
from .project import Project, api, site, target_of

RESEARCH = {
    "question": "What is planned for the harbour?",
    "require_approval": True,
    "sub_questions": [
        {"id": "works", "question": "When is the basin dredged?", "criteria": ["a month"], "min_sources": 1},
        {"id": "ferry", "question": "How often does the ferry run?", "depends_on": ["works"]},
    ],
}
HOSTILE = 'Beware <script>alert(1)</script> <img src=//x.invalid/a> ![a](//x.invalid/b) | 100% {of} \\input & "more"'
MORE_PAGES = {
    "/vi": ("Cảng Đà Nẵng", "Đường vào cảng Đà Nẵng sẽ đóng cửa để sửa chữa trong tháng ba."),
    "/ma": ("Một", "Con ma ở trong kho."),
    "/mas": ("Hai", "Con má ở trong kho."),
    "/zh": ("通知", "港口的灯塔周末对游客开放。"),
    "/hostile": ("&lt;b&gt;50% {off} \\def", HOSTILE.replace("&", "&amp;").replace("<", "&lt;")),
    "/pilot": ("Pilot's guide", "The pilot’s guide says: “the ferry runs once an hour” – and never at 2.5 knots."),
}


def serve_demo_site():
    return serving(port=0)


def collect_demo_site(folder, server):
    server.site |= {path: page(title, f"<p>{text}</p>") for path, (title, text) in MORE_PAGES.items()}
    pages = site(*(server.origin + path for path in ("/", *MORE_PAGES)), sitemaps="auto", render="never")
    tides = api(f"{server.origin}/api/readings", records="readings", key="day", total="count", paginate="page")
    project = Project(folder).write(pages, tides, {"kind": "oai", "url": f"{server.origin}/oai"}, research=RESEARCH)
    approve_plan(project.file, "the harbour office")
    with in_this_process(), mock.patch.dict(os.environ, DCRAWL_LEDGER_KEY=""):
        assert run(RunRequest(project.file)).summary.outcome == "complete"
    return project


class CommandLine:
    """Calls `dcrawl` in this process, on a project."""

    def __init__(self, project, capsys):
        self.project, self.out, self._capsys = project, project.out, capsys
        self.home = project.folder / "out-report"

    def call(self, *arguments, expect=0):
        """What was printed, as `out` and `err`."""
        self._capsys.readouterr()
        with in_this_process():
            status = main(list(map(str, arguments)))
        printed = self._capsys.readouterr()
        assert status == expect, printed
        return printed

    def json(self, command, *arguments, expect=0):
        return json.loads(self.call(command, self.out, *arguments, "--json", expect=expect).out)

    def doc(self, path):
        return [row for row in self.project.rows("documents") if row["url"].endswith(path)][-1]["doc_id"]

    def claim(self, path, quote, *more, text=None, expect=0):
        return self.json("claim", text or quote, "--doc", self.doc(path), "--quote", quote, *more, expect=expect)

    @property
    def claimed(self):
        return [row for row in self.project.rows("ledger") if row["claim_id"].startswith("Q-")]

    def found(self, *query):
        return [target_of(hit["url"]) for hit in self.json("search", *query)]

    def cover_the_plan(self):
        self.claim("/notices/dredging", "three weeks in March", "--question", "works", "--criterion", "1")
        self.claim("/notices/ferry", "every forty minutes", "--question", "ferry")
        self.claim("/pilot", "the ferry runs", "--question", "ferry")

    def edit_job(self, change):
        job = yaml.safe_load(self.project.file.read_text())
        change(job)
        self.project.file.write_text(yaml.safe_dump(job))
