"""The web of the output folders in tests/fixtures. It is reached through a proxy, so that its URLs have no port."""

import contextlib

from .over_time import serving, tagged
from .pages import page, words
from .project import ROOT
from .services import paged
from .web import Answer, as_json, proxy_routes

FIXTURES = ROOT / "tests" / "fixtures"
URL = "http://shop.example.test"
STORY = words("story", 300)
_ARTICLE = (
    '<meta property="article:published_time" content="2020-03-05T23:30:00-05:00"><meta name="robots" content="noai">'
    '<link rel="license" href="https://creativecommons.org/licenses/by/4.0/">'
)
_PAPER = '<meta name="citation_title" content="Tides"><meta name="citation_publication_date" content="2019">'


def routes(day):
    """On day 2 the lamp's price rises, and the hat's page and record go."""
    pages = {
        "/lamp": page("Lamp", text=f"The lamp costs {4 + day} euros. {words('lamp')}", body=f"<b>{4 + day}.50</b>"),
        "/hat": page("Hat", body="<b>ask us</b>") if day == 1 else Answer("Gone", 410),
        "/news": page("  Cafe\u0301\n news ", head=_ARTICLE),
        "/paper": page("Tides", head=_PAPER),
        "/story": page("Story", text=STORY),
        "/story/print": page("Story", text=STORY),
        "/story/longer": page("Story", text=STORY + " And one more line."),
        "/staff": page("Staff"),
        "/members": Answer("No", 403),
    }
    products = [{"id": "lamp", "name": "Lamp", "price": 4.5 + day}, {"id": "hat", "name": "Hat", "price": None}]
    return {path: tagged(answer) for path, answer in {"/": page("Shop", *pages), **pages}.items()} | {
        "/api/products": paged(products if day == 1 else products[:1], size=1),
        "/api/orders": as_json({"items": [{"id": day, "day": f"2020-02-0{day}"}]}),
    }


@contextlib.contextmanager
def shop_for(project, day):
    with serving(routes(day)) as shop, serving(proxy_routes({"shop.example.test": shop}), "127.0.0.2") as proxy:
        project.env["http_proxy"] = proxy.url
        yield shop
