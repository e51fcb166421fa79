"""A row that is published as soon as it is staged."""

from support.project import site
from support.web import text_file

from dcrawl.store.tables.parts import LONG_ROW_BYTES


def test_a_worker_stores_a_long_text_whole(serve, project, cluster):
    texts = {"/long": "the pier’s end\n" * (LONG_ROW_BYTES // 15) + "end", "/short": "A note."}
    server = serve({"*": lambda visit: text_file(texts[visit.path])})
    project.write(site(*(server.url + path for path in texts)), cluster=cluster).run()
    assert project.by_path("documents", "text") == texts and project.verify()
