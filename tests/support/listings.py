"""A shop's listing pages, and what a job makes of them."""

from dcrawl.store.folder import Folder
from dcrawl.store.tables.current import current_batches

from .over_time import tagged
from .pages import page
from .project import site

FIELDS = {"id": ".id", "name": "h2", "price": {"css": ".price", "type": "float"}}


def card(number, row="product", price="price", amount=None, more=""):
    amount = f"{number}.50" if amount is None else amount
    return f'<div class="{row}"><i class="id">{number}</i><h2>Lamp {number}</h2><b class="{price}">{amount}</b>{more}</div>'


def listing(cards, *links):
    """Each card is a number, or markup."""
    return tagged(page("Shop", *links, body="".join(card(each) if isinstance(each, int) else each for each in cards)))


def listings(cards, size=10, link="next"):
    """Routes for `/1`, `/2` and so on."""
    cards = list(cards)
    last = max(-(-len(cards) // size), 1)
    return {
        f"/{n}": listing(
            cards[(n - 1) * size : n * size], *[f'<a class="{link}" href="/{n + 1}">more</a>'] * (n < last)
        )
        for n in range(1, last + 1)
    }


def shop(server, **keys):
    usual = {"max_depth": 0, "next_page": "a.next", "rows": ".product", "key": "id", "fields": FIELDS}
    return site(f"{server.url}/1", **usual | keys)


def current(project, column="price", source="s0"):
    """One column of the current rows, by key."""
    batches = current_batches(Folder(project.out), f"records/{source}")
    return {row["key"]: row[column] for batch in batches for row in batch.to_pylist()}


def prices(numbers):
    return {str(number): number + 0.5 for number in numbers}


def alerts(project):
    return [(alert["type"], alert["field"]) for alert in project.run_json["alerts"]]


def redesign(server, routes):
    server.routes.clear()
    server.routes.update(routes)
