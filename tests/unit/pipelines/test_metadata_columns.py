"""A page's metadata and its kept walls, from the reply to the tables and exports."""

import csv
import json
from datetime import UTC, datetime

from support.pages import page
from support.project import site

HEAD = (
    '<meta name="citation_author" content="Tern, Ada"><meta name="citation_author" content="Lu Wen">'
    '<meta name="description" content="=1+1 boats"><meta property="og:site_name" content="Quay News">'
    '<meta name="citation_doi" content="10.1000/AB"><link rel="canonical" href="/a">'
    '<meta property="article:modified_time" content="2025-01-02T12:00:00+02:00">'
)
COLUMNS = ("authors", "description", "site_name", "canonical_url", "modified", "doi")


def test_the_columns_are_stored_and_exported(serve, project):
    server = serve({"/a": page("A", "/bare", head=HEAD), "/bare": page("Bare")})
    project.write(site(server.url + "/a")).run()
    rows = {path: [row[name] for name in COLUMNS] for path, row in project.by_path("documents").items()}
    modified = datetime(2025, 1, 2, 10, tzinfo=UTC)
    assert rows == {
        "/a": [["Tern, Ada", "Lu Wen"], "=1+1 boats", "Quay News", server.url + "/a", modified, "10.1000/ab"],
        "/bare": [None] * 6,
    }
    project.dcrawl("export", project.out, "--format", "csv", "-o", project.folder / "all.csv")
    with (project.folder / "all.csv").open(encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    assert json.loads(row["authors"]) == ["Tern, Ada", "Lu Wen"] and row["description"] == "'=1+1 boats"


def test_a_secret_that_shows_only_once_decoded_is_masked_in_each(serve, project):
    secret = project.env["KEY"] = "Quartz-Heron-Lantern"
    echo = "".join(f"&amp;#{ord(letter)};" for letter in secret)
    head = "".join(f'<meta name="{name}" content="Ada {echo}">' for name in ("author", "description"))
    once = echo.replace("&amp;", "&")
    head += f'<meta name="application-name" content="{echo}"><meta name="doi" content="10.1000/{once}">'
    server = serve({"*": page("A", head=f'{head}<link rel="canonical" href="http://{once}.example/{once}">')})
    project.write(site(server.url + "/a?key=${KEY}")).run()
    (row,) = project.rows("documents")
    assert all(row[name] for name in COLUMNS if name != "modified") and "redacted" in row["flags"]
    assert secret.lower() not in str(row).lower()


def test_walls_keep_stores_only_what_came_with_status_200(serve, project):
    challenge = page("Check", "/through", text="Please verify you are human.")
    routes = {"/": page("Home", "/check", "/teaser", "/no"), "/check": challenge}
    server = serve(routes | {"/teaser": page("News", text="Subscribe to continue reading.")})
    project.write(site(server.url + "/", walls="keep")).run(expect=None)
    assert project.by_path("documents", "flags") == {"/": [], "/check": ["wall"], "/teaser": ["wall"]}
    assert project.by_path("blockers", "type") == {"/no": "not_found"}
    assert "/through" not in [visit.path for visit in server.pages]
    project.write(site(server.url + "/")).run(expect=None)
    later = sorted(row["type"] for row in project.rows("blockers") if row["pass"] == 2)
    assert later == ["captcha", "not_found", "paywall"]
