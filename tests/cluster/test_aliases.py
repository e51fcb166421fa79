"""Workers that meet a page and its aliases at once."""

from support.pages import page, words
from support.project import site

import dcrawl


def test_each_canonical_page_is_the_original(serve, project, cluster):
    edits = []

    def answer(visit):
        head = f'<link rel="canonical" href="{sites[-1].url}{visit.path}">'
        return page("Boats", text=words(visit.path, 300) + "".join(edits), head=head)

    sites = [serve({f"/{n}": answer for n in range(12)}) for _ in range(3)]
    project.write(site(*(f"{each.url}/{n}" for each in sites for n in range(12))), cluster=cluster)
    for _ in range(2):
        project.run()
        edits.append(" One more boat.")
        assert sorted(dcrawl.open(project.out).documents().url) == sorted(f"{sites[-1].url}/{n}" for n in range(12))
    project.verify()
