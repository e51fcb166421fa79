"""The job that is proposed for a listing which is seen for the first time."""

import pytest
from support.redesigns import LAYOUTS, first_day, redesigned

from dcrawl.extract.datasets.fields import pick_rows
from dcrawl.extract.locating.new_listing import propose_listing
from dcrawl.extract.locating.spots import html_page
from dcrawl.job.sources.site_fields import SiteField

URL = "http://127.0.0.1/list/1"
MENU = "<nav><ul>" + "".join(f'<li><a href="/m/{n}"><b>Menu</b> part {n}</a></li>' for n in range(30)) + "</ul></nav>"
PROSE = "<p>" + "The tide came in over the flats, and the boats lifted one by one. " * 6 + "</p>"


def proposed(html):
    """The keys, and the values that they read."""
    page = html_page(html, URL)
    found = propose_listing(page)
    if found is None:
        return None, []
    rules = tuple(SiteField.model_validate(field).rule(name) for name, field in found.keys["fields"].items())
    return found, [row.values for row in pick_rows(page.node, found.keys["rows"], rules, URL)]


def as_text(value):
    return str(value).removeprefix("http://127.0.0.1").removesuffix(".0")


def shop(price, count=10, link="/p/{}", after=""):
    cards = (
        f'<li class="card"><h2><a href="{link.format(n, n)}">Lamp {n}</a></h2>{price(n)}</li>' for n in range(count)
    )
    return f"{MENU}<main><ul>{''.join(cards)}</ul>{after}</main>"


@pytest.mark.parametrize("seed", range(2 * len(LAYOUTS)))
def test_every_true_value_is_in_some_field(seed):
    listing = first_day(seed) if seed < len(LAYOUTS) else redesigned(first_day(seed))
    items = listing.items[: listing.page_size]
    found, rows = proposed(listing.routes()["/list/1"].body)
    columns = [[as_text(row[name]) for row in rows] for name in rows[0]]
    for name in listing.fields.keys() - ({"price"} if listing.changes else set()):
        assert [as_text(item[name]) for item in items] in columns, name
    assert ("next_page" in found.keys) == (len(items) < len(listing.items))


def test_the_price_is_the_one_that_is_charged():
    def price(n):
        return (
            f'<p class="price"><del>$2{n}.00</del> <ins>$1{n}.00</ins></p>'
            if n % 3
            else f'<p class="price">$1{n}.00</p>'
        )

    assert [row["price"] for row in proposed(shop(price))[1]] == [10.0 + n for n in range(10)]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("$1,299.50", 1299.5),
        ("$1,299", 1299.0),
        ("1.299,50 €", 1299.5),
        ("From £12.50", 12.5),
        ("1.299 €", "1.299 €"),
        ("$12<sup>99</sup>", "$1299"),
    ],
)
def test_a_price_is_a_number_only_where_that_is_certain(written, value):
    assert proposed(shop(lambda n: f'<b class="price">{written}</b>'))[1][0]["price"] == value


@pytest.mark.parametrize(
    ("link", "key"),
    [("/p/{}", "link"), ("/item?id={}", "link"), ("/p/{}?position={}", None), ("/item?id={}&at={}", None)],
)
def test_a_link_is_the_key_unless_it_may_hold_the_rows_place(link, key):
    found, _ = proposed(shop(lambda n: f"<b>${n}.50</b>", link=link))
    assert found.keys.get("key") == key and bool(found.warnings) == (key is None)


def test_a_tables_fields_are_named_by_its_head():
    head = "<tr><th>Code</th><th>Port name</th><th>Depth (m)</th><th>Key</th></tr>"
    body = "".join(f"<tr><td>0{n}7</td><td>Port {n}</td><td>{n}.5</td><td>{n * 3}</td></tr>" for n in range(6))
    found, rows = proposed(f"{MENU}<table>{head}{body}</table>")
    assert len(rows) == 6 and rows[1] == {"code": "017", "port_name": "Port 1", "depth_m": 1.5, "item_key": 3}
    assert found.keys["key"] == "code"


def test_a_grids_cells_are_its_rows_and_tags_are_a_list():
    def card(n):
        tags = "".join(f'<a class="tag" href="/t/{t}">tag{t}</a>' for t in range(n, n + 1 + n % 3))
        return f'<div class="post"><h3><a href="/p/{n}">Post number {n}</a></h3><div>{tags}</div></div>'

    _, rows = proposed("".join(f'<div class="row">{card(n)}{card(n + 1)}{card(n + 2)}</div>' for n in range(0, 15, 3)))
    assert len(rows) == 15 and rows[2]["tag"] == ["tag2", "tag3", "tag4"]


def test_a_button_for_more_rows_is_a_warning():
    found, _ = proposed(shop(lambda n: f"<b>${n}.50</b>", after="<button>Load more</button>"))
    assert "Load more" in found.warnings[0]


@pytest.mark.parametrize(
    "html",
    [
        "",
        MENU,
        f"{MENU}<article>{PROSE * 8}</article>" + shop(lambda n: f"<p>Read about lamp {n}</p>"),
        "".join(
            f'<section><h2><a href="#s{n}">Step {n}</a></h2>{PROSE}<img src="{n}.png"></section>' for n in range(9)
        ),
    ],
    ids=["empty", "menu", "article with others under it", "steps"],
)
def test_other_pages_are_no_listings(html):
    assert proposed(html)[0] is None
