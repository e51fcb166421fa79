"""The bundled sample web, and commands called in this process on a copy of what was collected from it."""

import json
import threading
from contextlib import contextmanager

import yaml

from dcrawl.cli.demo.server import _Server
from dcrawl.cli.demo.site import page
from dcrawl.cli.main import main

from .project import Project, api, site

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


@contextmanager
def sample_web():
    with _Server(0) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def collect_harbour(folder, server):
    server.site |= {path: page(title, f"<p>{text}</p>") for path, (title, text) in MORE_PAGES.items()}
    pages = site(*(server.origin + path for path in ("/", *MORE_PAGES)), sitemaps="auto", render="never")
    tides = api(f"{server.origin}/api/readings", records="readings", key="day", total="count", paginate="page")
    project = Project(folder).write(pages, tides, {"kind": "oai", "url": f"{server.origin}/oai"}, research=RESEARCH)
    assert main(["plan", str(project.file), "--approve", "the harbour office"]) == 0
    project.run()
    return project


class Desk:
    def __init__(self, project, capsys):
        self.project, self.out, self._capsys = project, project.out, capsys
        self.home = project.folder / "out-report"

    def call(self, *arguments, expect=0):
        """What was printed, as `out` and `err`."""
        self._capsys.readouterr()
        status = main(list(map(str, arguments)))
        printed = self._capsys.readouterr()
        assert status == expect, printed
        return printed

    def json(self, command, *arguments, expect=0):
        return json.loads(self.call(command, self.out, *arguments, "--json", expect=expect).out)

    def doc(self, path):
        return [row for row in self.project.rows("documents") if row["url"].endswith(path)][-1]["doc_id"]

    def claim(self, path, quote, *more, text="A claim", expect=0):
        return self.json("claim", text, "--doc", self.doc(path), "--quote", quote, *more, expect=expect)

    def cover_the_plan(self):
        self.claim("/notices/dredging", "three weeks in March", "--question", "works", "--criterion", "1")
        self.claim("/notices/ferry", "every forty minutes", "--question", "ferry")
        self.claim("/pilot", "the ferry runs", "--question", "ferry")

    def edit_job(self, change):
        job = yaml.safe_load(self.project.file.read_text())
        change(job)
        self.project.file.write_text(yaml.safe_dump(job))
