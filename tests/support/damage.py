"""A collection with every kind of row, and ways to damage it."""

import contextlib
import json
import shutil
import sqlite3

import pyarrow.parquet as pq

from .listings import FIELDS, card, listing
from .over_time import tagged
from .pages import page, urlset, words
from .project import api, site
from .web import Answer, as_json, as_xml, moved, text_file

SECRET = "zebrafish"  # only in the page that is redacted
TABLES = ["documents", "urls", "blockers", "ledger"]
TABLES += [f"records/{name}" for name in ("shop", "details", "orders", "orders__lines", "news", "boats")]


def routes(url, day):
    """From day 2 on, a page, a product and an order have changed, and one of each is gone."""
    story, later = words("story"), day > 1
    links = ["/story", "/copy", "/old", "/staff", "/tides", "/gone", "/missing", "/private", "http://other.test/"]
    products = [card(n, amount=f"{n + (n == 1 and later)}.50", more=f'<a href="/p/{n}">see</a>') for n in (1, 2, 3)]
    orders = [
        {"id": n, "day": f"2024-01-0{n}", "lines": [{"sku": "a", "n": n + (later and n == 1)}]} for n in (1, 2, 3)
    ]
    entry = "<item><title>=Entry {0}</title><link>{1}/e/{0}</link><comments>{2}</comments></item>"
    return {
        "/robots.txt": text_file("User-agent: *\nDisallow: /private"),
        "/sitemap.xml": as_xml(urlset(f"{url}/unlinked")),
        "/": page("Home", *links),
        "/story": tagged(page("Story", text=story, head='<meta name="author" content="A. Writer">')),
        "/copy": page("Copy", text=story),
        "/old": moved("/new"),
        "/new": page("New", head='<meta property="article:published_time" content="2020-05-06">'),
        "/staff": page("Staff", "/behind", text=f"{words('staff')} The {SECRET} is here."),
        "/behind": page("Behind"),
        "/tides": tagged(page("Tides", text=words(f"tides {later}"))),
        "/gone": Answer(status=404) if later else page("Gone"),
        "/unlinked": page("Unlinked"),
        "/1": listing(products[: 3 - later]),
        **{f"/p/{n}": page(f"Lamp {n}", body=f"<i>{n * 7}</i>") for n in (1, 2, 3)},
        "/orders": lambda visit: as_json(
            {"items": [each | {"views": day} for each in orders[: 3 - later]][int(visit.query.get("offset", 0)) :][:2]}
        ),
        "/feed": as_xml(f"<rss><channel>{''.join(entry.format(n, url, day) for n in (1, 2))}</channel></rss>"),
    }


def write_job(project, url):
    (project.folder / "notes.txt").write_text(words("notes"))
    with contextlib.closing(sqlite3.connect(project.folder / "shop.db")) as db:
        db.executescript("CREATE TABLE boats (id, name); INSERT INTO boats VALUES (1, 'Tern'), (2, 'Gull');")
    fields = FIELDS | {"link": {"css": "a::attr(href)", "type": "url"}}
    each = {"source": "shop", "field": "link", "carry": ["price"]}
    lines = {"lines": {"records": "lines", "key": "sku", "fields": {"n": {"path": "n", "type": "int"}}}}
    orders = {"paginate": {"type": "offset"}, "volatile": ["views"], "children": lines}
    return project.write(
        site(url + "/", name="pages", sitemaps=[url + "/sitemap.xml"]),
        site(url + "/1", name="shop", max_depth=0, rows=".product", key="id", fields=fields, deletions=True),
        site("{{value}}", name="details", max_depth=0, each=each, fields={"stock": {"css": "i", "type": "int"}}),
        api(url + "/orders", name="orders", fields={"day": {"path": "day", "type": "date"}}, **orders),
        {"kind": "feed", "name": "news", "urls": [url + "/feed"], "follow": False},
        {"kind": "database", "name": "boats", "url": "sqlite:///shop.db", "query": "SELECT * FROM boats", "key": "id"},
        {"kind": "files", "name": "notes", "paths": ["notes.txt"]},
        access={"allow_private": True},
    )


def collect(project, server):
    """Five runs: a pass, a claim, a pass with changes, a redaction, and a review."""
    server.routes = routes(server.url, 1)
    write_job(project, server.url).run()
    quote = " ".join(words("story").split()[:9])
    project.dcrawl("claim", project.out, f"={quote}", "--doc", server.url + "/copy", "--quote", quote, "--by", "me")
    server.routes = routes(server.url, 2)
    project.run()
    project.dcrawl("redact", project.out, server.url + "/staff", "--reason", "asked")
    project.dcrawl("review", project.out, 1, "--verdict", "supports", "--by", "you")
    return project


def rows(project, table, *without):
    found = pq.read_table(project.out / table).drop_columns(list(without)).to_pylist()
    return sorted(found, key=lambda row: json.dumps(row, default=str))


def runs(project):
    return sorted((project.out / "runs").iterdir())


def parts(project, table):
    return sorted(path for path in (project.out / table).iterdir() if path.name != "0-empty.parquet")


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)


def garble(path):
    path.write_bytes(b"garbage " * (path.stat().st_size // 8))


def recover(project, *, expect=0):
    """Returns what it says, having checked that the folder is then sound."""
    report = json.loads(project.dcrawl("recover", project.file, "--json", expect=expect).stdout)
    assert (project.out / "runs" / report["run_id"] / "manifest.json").exists()
    assert json.loads(project.dcrawl("recover", project.file, "--json").stdout)["run_id"] is None
    return report


def lost(report):
    return sorted({(loss["kind"], loss["path"].partition("/2")[0]) for loss in report["lost"]})
