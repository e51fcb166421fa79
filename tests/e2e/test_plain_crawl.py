"""What a crawl that has nothing to do with literature loads."""

from support.pages import page
from support.project import site


def test_no_process_of_a_plain_crawl_imports_the_literature(project, serve):
    (project.folder / "a.md").write_text("Notes.")
    project.write(site(serve({"/": page("Home")}).url), {"kind": "files", "paths": ["*.md"]})
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imports = project.run(timeout=120, input="").stderr
    assert "dcrawl.crawl.spiders.page" in imports and len(project.rows("documents")) == 2
    assert not [name for name in ("dcrawl.literature", "rapidfuzz", "bibtexparser", "pylatexenc") if name in imports]
