"""A site that the release read otherwise than today's code does, and the folder that the release made of it.

`PYTHONPATH=tests python -m support.museum BIN` records that, with the release's `dcrawl` in the folder BIN.
"""

import contextlib
import itertools
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

from .archives import record, wayback
from .over_time import serving, tagged
from .pages import html, words
from .project import Project
from .shop import FIXTURES
from .web import Answer, as_xml, proxy_routes

URL = "http://museum.example.test"
KEPT = FIXTURES / "released-museum.tar.xz"
QUOTE = "about 106 visitors"  # as the release read 10<sup>6</sup>
_nonces = itertools.count()
_RTF = r"{\rtf1\ansi The cellar is closed in winter.\par}"
_APP = "<div id=app></div><script>app.innerHTML = %s</script>"
_CONSENT = (
    "<title>Before you continue</title><h1>Before you continue</h1><p>We use cookies and data to deliver our services."
    "</p><form action=/consent method=post><button>Reject all</button><button>Accept all</button></form>"
)
_FEED = f"<rss version='2.0'><channel><item><title>News</title><link>{URL}/news</link></item></channel></rss>"
_SITE = {"kind": "site", "max_depth": 0}
SOURCES = {
    "pages": _SITE | {"urls": [URL + path for path in ("/tagged", "/same", "/hall", "/print", "/aside", "/consent")]},
    "files": _SITE | {"urls": [f"{URL}/hours.csv", f"{URL}/cellar.rtf"]},
    "shop": _SITE | {"urls": [f"{URL}/shop"], "rows": "li", "key": "sku", "fields": {"sku": "b", "about": "span"}},
    "news": {"kind": "feed", "urls": [f"{URL}/feed"], "follow": True},
    "copies": {"kind": "archive", "provider": "wayback", "match": "old.example.test/*", "min_delay": 0},
    "saved": {"kind": "archive", "provider": "files", "paths": ["saved.warc.gz"]},
    "app": _SITE | {"urls": [f"{URL}/app"]},
}
SOURCES["copies"]["base_url"] = "http://archive.example.test"


def content(name, price=5):
    return (
        f"<p>{words(name, 300)}</p><p>It has about 10<sup>6</sup> visitors. Entry costs {price} euros.</p>"
        "<ol><li>Buy a ticket.</li><li>Leave your bag.</li></ol><p class=advert>Visit our cafe on the roof today.</p>"
    )


def article(name, price=5, *, nonce=True, **more):
    head = f"<script>token = {next(_nonces)}</script>" * nonce
    return Answer(html(name, text="", head=head, body=content(name, price), **more))


def routes(price=5):
    shop = f"<ul><li><b>mug</b> <span>{price} euros</span></li><li><b>map</b> <span>1 euro</span></li></ul>"
    return {
        "/tagged": tagged(article("Tagged", price, nonce=False)),
        "/same": article("Same", price, nonce=False),
        "/hall": lambda visit: article("Hall", price),
        "/print": lambda visit: article("Hall", price),
        "/aside": lambda visit: article("Aside"),
        "/consent": lambda visit: Answer(f"{_CONSENT}<!-- {next(_nonces)} -->"),
        "/hours.csv": lambda visit: Answer("day,opens\r\nMonday,9" + "\r\n" * (next(_nonces) % 9), 200, {}, "text/csv"),
        "/cellar.rtf": lambda visit: Answer(_RTF + "\n" * next(_nonces), content_type="application/rtf"),
        "/shop": lambda visit: Answer(html("Shop", body=f"{content('Shop')}{shop}<!-- {next(_nonces)} -->")),
        "/feed": lambda visit: as_xml(f"{_FEED}<!-- {next(_nonces)} -->"),
        "/news": lambda visit: article("News", price),
        "/app": lambda visit: Answer(
            f"<title>App</title><!-- {next(_nonces)} -->" + _APP % json.dumps(f"<main>{content('App', price)}</main>")
        ),
    }


def write_job(project, *names, **keys):
    """All sources but the rendered one, unless some are named."""
    saved = record("http://old.example.test/saved", "2020-01-01", bytes(article("Saved", nonce=False)))
    (project.folder / "saved.warc.gz").write_bytes(saved)
    sources = [{"name": name, **SOURCES[name]} for name in names or list(SOURCES)[:-1]]
    return project.write(*sources, **keys)


@contextlib.contextmanager
def museum_for(project):
    copies = wayback({("20200101000000", "http://old.example.test/"): article("Old", nonce=False)})
    with serving(routes()) as museum, serving(copies, "127.0.0.3") as archive:
        hosts = {"museum.example.test": museum, "archive.example.test": archive}
        with serving(proxy_routes(hosts), "127.0.0.2") as proxy:
            project.env["http_proxy"] = proxy.url
            yield museum


def as_released(project, *names, **keys):
    shutil.unpack_archive(KEPT, project.out, filter="data")
    return write_job(project, *names, **keys)


def _record():
    """Two passes and a claim. In the second, /aside has another exponent, which the release took for the same text."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch))
        project.env |= {"DCRAWL_TEST_COLD": "1", "XDG_CACHE_HOME": str(project.folder / "cache")}
        write_job(project, *SOURCES)
        with museum_for(project) as museum:
            usual = museum.routes["/aside"]
            museum.routes["/aside"] = Answer(article("Aside").body.replace("10<sup>6</sup>", "1<sup>06</sup>"))
            project.run()
            museum.routes["/aside"] = usual
            project.run()
        [same] = (row["doc_id"] for row in project.rows("documents") if row["url"] == f"{URL}/same")
        project.dcrawl("claim", "out", "It is popular", "--doc", same, "--quote", QUOTE)
        (project.out / "state" / "lock").unlink()  # It names this machine.
        with tarfile.open(KEPT, "w:xz") as archive:
            archive.add(
                project.out, ".", filter=lambda each: each.replace(uid=0, gid=0, uname="", gname="", deep=False)
            )


if __name__ == "__main__":
    with mock.patch("support.project.BIN", Path(sys.argv[1])):
        _record()
