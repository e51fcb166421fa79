"""The harbour office's pages."""

import gzip
import json
from typing import NamedTuple

NOTICES = {
    "ferry": (
        "Winter ferry timetable",
        "From November the ferry leaves the north quay every forty minutes between seven in the morning and six at "
        "night. The late crossing on Fridays is kept for the whole season. Bicycles travel free, and the waiting "
        "room opens half an hour before the first boat. In fog or a strong easterly wind a notice is posted at both "
        "landings, and tickets stay valid for the next crossing that runs.",
    ),
    "dredging": (
        "Dredging of the inner basin",
        "The inner basin has lost almost a metre of depth since it was last surveyed. A dredger will work there for "
        "three weeks in March, on weekdays only. Moorings on the east wall must be cleared beforehand, and their "
        "holders may use the visitors' pontoon without charge. Samples of the silt were found clean, so it will be "
        "spread on the salt marsh to raise the bank.",
    ),
    "lighthouse": (
        "The lighthouse opens to visitors",
        "After two years of repairs the lighthouse can be climbed again on Saturdays and Sundays. There are one "
        "hundred and twelve steps and no lift. The keeper's room now holds the old lens and the log books, which "
        "record every storm since the light was first lit. Groups of more than ten are asked to write ahead.",
    ),
    "terns": (
        "Terns return to the shingle spit",
        "Sixty pairs of little terns nested on the spit this summer, the most since counting began. A low fence "
        "kept dogs away from May to August, and wardens watched the colony at each spring tide. Forty-one chicks "
        "flew. The fence will go up again next year and reach two hundred metres further west.",
    ),
}
_BOATS = "Curlew Dunlin Fulmar Gannet Kittiwake Petrel Plover Puffin Shearwater Skua Tern Whimbrel".split()
_BOATS_A_PAGE = 4


class DemoReply(NamedTuple):
    """What the demo site answers at one path."""

    body: bytes
    status: int = 200
    headers: tuple[tuple[str, str], ...] = (("Content-Type", "text/html; charset=utf-8"),)


def page(title: str, content: str, head: str = "", status: int = 200) -> DemoReply:
    html = (
        f'<!doctype html><html lang="en"><head><title>{title}</title>{head}</head><body>'
        f'<nav><a href="/">Harbour office</a></nav><main><h1>{title}</h1>{content}</main></body></html>'
    )
    return DemoReply(html.encode(), status)


def _notice(slug: str, month: int, more: str = "") -> DemoReply:
    title, text = NOTICES[slug]
    head = (
        f'<meta property="article:published_time" content="2026-{month:02}-14T09:00:00Z">'
        '<link rel="license" href="https://creativecommons.org/publicdomain/zero/1.0/">'
    )
    return page(title, f"<article><p>{text}{more}</p></article>", head)


def _register(number: int) -> DemoReply:
    first = (number - 1) * _BOATS_A_PAGE
    rows = "".join(
        f'<tr class="boat"><td>H{101 + i}</td><td>{name}</td><td>{5.5 + 0.7 * i:.1f} m</td>'
        f"<td>£{640 + 135 * i:,}.00</td><td>{3 + 2 * i} May {2008 + i}</td></tr>"
        for i, name in list(enumerate(_BOATS))[first : first + _BOATS_A_PAGE]
    )
    more = f'<a class="next" href="/boats?page={number + 1}">Next</a>' if first + _BOATS_A_PAGE < len(_BOATS) else ""
    return page(f"Register of boats, page {number}", f"<table>{rows}</table>{more}")


def site(origin: str) -> dict[str, DemoReply]:
    links = {
        "/notices/ferry?utm_source=home": "Ferry",
        "/notices/ferry/print": "Ferry, for printing",
        "/notices/dredging": "Dredging",
        "/notices/dredging-update": "Dredging, updated",
        "/light": "Lighthouse",
        "/bylaws.pdf": "Bylaws",
        "/minutes": "Minutes",
        "/members": "Berth holders",
        "/tides": "Tide tables",
        "/notices/regatta": "Regatta",
        "/staff/rota": "Staff rota",
        "http://127.0.0.2/": "Coastguard",
    }
    home = "<p>Notices and records of the harbour.</p>" + "".join(
        f'<p><a href="{u}">{t}</a></p>' for u, t in links.items()
    )
    entries = "".join(f"<url><loc>{origin}/notices/{slug}</loc></url>" for slug in NOTICES)
    sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
    paywall = json.dumps({"@type": "NewsArticle", "isAccessibleForFree": False})
    plain = (("Content-Type", "text/plain"),)
    return {
        "/robots.txt": DemoReply(
            f"User-agent: *\nDisallow: /staff/\nSitemap: {origin}/map.xml.gz\n".encode(), 200, plain
        ),
        "/map.xml.gz": DemoReply(
            gzip.compress(sitemap.encode(), mtime=0), 200, (("Content-Type", "application/gzip"),)
        ),
        "/": page("Harbour office", home),
        **{f"/notices/{slug}": _notice(slug, month) for month, slug in enumerate(NOTICES, 6)},
        "/notices/ferry/print": _notice("ferry", 6),
        "/notices/dredging-update": _notice("dredging", 7, " Work starts on Monday."),
        "/light": DemoReply(b"", 301, (("Location", "/notices/lighthouse"),)),
        "/members": page("Sign in", '<form><input name="user"><input type="password"></form>'),
        "/minutes": page(
            "Minutes of the harbour board",
            "<p>The board met in October.</p><p>Subscribe to continue reading.</p>",
            f'<script type="application/ld+json">{paywall}</script>',
        ),
        "/tides": page("Just a moment...", '<p>Verify you are human.</p><div class="cf-turnstile"></div>', status=403),
        **{f"/boats?page={number}": _register(number) for number in (1, 2, 3)},
    }
