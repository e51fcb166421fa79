"""Seeded listings, their redesigns and their ordinary updates, with the true values of each."""

import json
import random
import re
import string
from dataclasses import dataclass, replace
from datetime import date, timedelta
from html import escape

import lxml.html
from lxml.html import builder

from .project import site
from .web import Answer

_WORDS = (
    "amber birch cedar delta ember fjord granite harbour indigo juniper kestrel linen maple north ochre pebble quay "
    "river slate tide umber valley willow yarrow zinc lamp stool kettle basket mirror clock shelf blanket vase"
).split()
_MAKERS = ("Alder & Co", "Brook Works", "Corvid", "Dunlin", "Eider Supply", "Fulmar")
_SYNONYMS = {
    "price": ("amount", "cost", "money", "figure"),
    "name": ("heading", "label", "caption"),
    "id": ("ref", "code", "number"),
    "maker": ("vendor", "by", "origin"),
    "stock": ("availability", "status", "supply"),
    "day": ("when", "stamp", "posted"),
    "row": ("tile", "entry", "result", "hit"),
    "next": ("forward", "onward", "more"),
}
_TYPES = {"price": "float", "day": "date", "link": "url"}

# Each base layout: the list, a row, and the job's selectors. `data-is` marks the parts for the generator alone.
LAYOUTS = {
    "cards": (
        '<ul class="products">{}</ul>',
        '<li class="product" data-is="row"><i class="sku" data-is="id">{id}</i><h2 class="name" data-is="name">'
        '<a href="{link}">{name}</a></h2><b class="price" data-is="price">£{price:.2f}</b> '
        '<span class="stock" data-is="stock">{stock}</span><button class="buy">Add to basket</button></li>',
        ".product",
        {"id": ".sku", "name": ".name", "price": ".price", "stock": ".stock", "link": ".name a::attr(href)"},
    ),
    "table": (
        '<table class="parts"><thead><tr><th>Ref</th><th>Part</th><th>Maker</th><th>Price</th></tr></thead>'
        "<tbody>{}</tbody></table>",
        '<tr class="part" data-is="row"><td class="ref" data-is="id">{id}</td><td class="title" data-is="name">{name}'
        '</td><td class="maker" data-is="maker">{maker}</td><td class="price" data-is="price">{price:.2f}</td></tr>',
        "table.parts > tbody > tr.part",
        {"id": "td.ref", "name": "td.title", "maker": "td.maker", "price": "td.price"},
    ),
    "notices": (
        '<section class="notices">{}</section>',
        '<article class="notice" data-is="row"><header><h3 class="notice-title" data-is="name"><a href="{link}">{name}'
        '</a></h3></header><p class="meta"><span class="author" data-is="maker">{maker}</span> on '
        '<time class="date" data-is="day">{day:%d %B %Y}</time></p><p class="teaser">All about {name}.</p></article>',
        ".notices > .notice",
        {"link": ".notice-title > a::attr(href)", "name": ".notice-title", "maker": ".meta > .author", "day": ".date"},
    ),
    "grid": (
        '<div class="grid">{}</div>',
        '<div class="col"><div class="card shadow-sm" data-is="row" data-id="{id}"><img src="/i/{id}.jpg" alt="">'
        '<div class="card__body"><a class="card__title" data-is="name" href="{link}">{name}</a>'
        '<span class="card__brand" data-is="maker">{maker}</span><div class="card__foot">'
        '<span class="card__price" data-is="price">${price:.2f}</span></div></div></div></div>',
        "div.card",
        {
            "id": "::attr(data-id)",
            "name": ".card__title",
            "maker": ".card__brand",
            "price": ".card__foot > .card__price",
        },
    ),
    "facts": (
        '<ol class="lots">{}</ol>',
        '<li class="lot" data-is="row"><h4 class="lot-name" data-is="name">{name}</h4><dl><dt>Lot</dt>'
        '<dd class="lot-no" data-is="id">{id}</dd><dt>Closes</dt><dd class="closes" data-is="day">{day}</dd>'
        '<dt>Bid</dt><dd class="bid" data-is="price">€{price:.2f}</dd></dl></li>',
        ".lot",
        {"id": ".lot-no", "name": ".lot-name", "day": ".closes", "price": "dd.bid"},
    ),
}
CHANGES = ("renamed", "hashed", "modules", "wrapped", "attribute", "everything")
DECOYS = ("struck", "list_price", "rank", "constant", "carousel")
_ORDER = ("renamed", "wrapped", "attribute", "modules", "hashed", "everything")


@dataclass
class Listing:
    """A site on one day."""

    layout: str
    items: list
    page_size: int
    seed: int
    changes: tuple = ()
    decoys: tuple = ()

    @property
    def fields(self):
        return LAYOUTS[self.layout][3]

    @property
    def truth(self):
        key = next(iter(self.fields))
        return {str(item[key]): {name: item[name] for name in self.fields} for item in self.items}

    def source(self, url):
        fields = {name: {"css": css, "type": _TYPES.get(name, "string")} for name, css in self.fields.items()}
        keys = {"rows": LAYOUTS[self.layout][2], "key": next(iter(fields)), "next_page": "a.next", "deletions": True}
        return site(url + "/list/1", max_depth=0, render="never", fields=fields, **keys)

    def routes(self):
        starts = range(0, len(self.items), self.page_size)
        return {f"/list/{n}": Answer(self._page(n, at, len(starts))) for n, at in enumerate(starts, 1)}

    def _page(self, number, start, pages):
        holder, row, *_ = LAYOUTS[self.layout]
        items = self.items[start : start + self.page_size]
        shown = ({**item, "maker": escape(item["maker"]), "price": item["price"] or 0} for item in items)
        links = [f'<a class="prev" href="/list/{number - 1}">Previous</a>'] * (number > 1)
        links += [f'<a class="page" href="/list/{n}">{n}</a>' for n in range(1, pages + 1)]
        links += [f'<a class="next" data-is="next" href="/list/{number + 1}">Next</a>'] * (number < pages)
        menu = "".join(f'<li class="menu-item"><a href="/{word}">{word}</a></li>' for word in _WORDS[:6])
        root = lxml.html.document_fromstring(
            f'<title>Page {number}</title><body><nav class="menu"><ul>{menu}</ul></nav><main class="content"><h1>Catalogue</h1>'
            f'{holder.format("".join(row.format(**item) for item in shown))}<div class="pager">{" ".join(links)}</div></main>'
        )
        for place, (element, item) in enumerate(zip(_marked(root, "row"), items, strict=True), start + 1):
            self._fill(element, item, place)
        if "carousel" in self.decoys:
            picks = "".join(
                f'<li class="pick"><b>{item["name"]}</b> <i>{item["price"]}</i></li>' for item in items[1:5]
            )
            root.body.append(lxml.html.fragment_fromstring(f'<aside><ul class="picks">{picks}</ul></aside>'))
        for change in self.changes:
            globals()[f"_{change}"](root, random.Random(f"{self.seed} {change}"), self)
        for element in root.xpath("//*[@data-is]"):
            del element.attrib["data-is"]
        return lxml.html.tostring(root, encoding="unicode", doctype="<!doctype html>")

    def _fill(self, row, item, place):
        for price in _marked(row, "price"):
            sign = re.match(r"\D*", price.text)[0]
            if item["price"] is None:
                price.text = None
                continue
            if "struck" in self.decoys and item["was"]:
                _beside(price, random.Random(self.seed).choice(("del", "s", "span")), "was", f"{sign}{item['was']:.2f}")
            if "list_price" in self.decoys:
                _beside(price, "span", "list-price", f"{sign}{item['list']:.2f}")
        first = next(iter(_marked(row, "id") or _marked(row, "name")))
        if "rank" in self.decoys:
            _beside(first, "span", "rank", str(place))
            row.set("data-index", str(place))
        if "constant" in self.decoys:
            _beside(first, "span", "hint", "In stock")


def _marked(root, part):
    return root.xpath(f"descendant-or-self::*[@data-is='{part}']")


def _beside(element, tag, name, text):
    decoy = builder.E(tag, text, {"class": name})
    element.addprevious(builder.E(element.tag, decoy) if element.tag in ("td", "dd") else decoy)


def _some_parts(rng, listing, also=()):
    parts = [name for name in listing.fields if name in _SYNONYMS] + list(also)
    return rng.sample(parts, rng.randint(1, min(3, len(parts))))


def _renamed(root, rng, listing):
    for part in _some_parts(rng, listing, ("row", "next")):
        name = rng.choice(("", "item-", "c-")) + rng.choice(_SYNONYMS[part])
        for element in _marked(root, part):
            element.set("class", name)


def _hash(listing, name, length):
    return "".join(random.Random(f"{listing.seed} {name}").choices(string.ascii_letters + string.digits, k=length))


def _hashed(root, rng, listing):
    prefix = rng.choice(("css-", "sc-", "_", "x"))
    for element in root.xpath("//*[@class]"):
        element.set("class", " ".join(prefix + _hash(listing, name, 6) for name in element.classes))


def _modules(root, rng, listing):
    for element in root.xpath("//*[@class]"):
        names = (f"Shop_{re.sub('[^a-z]', '', name)}__{_hash(listing, name, 5)}" for name in element.classes)
        element.set("class", " ".join(names))


def _wrapped(root, rng, listing):
    """A part moves into a new element, and its class goes."""
    for part in _some_parts(rng, listing, ("row",)):
        name, inner_name = rng.choice(("box", "stack", "cell-inner")), rng.choice((None, f"{part}-text"))
        for element in _marked(root, part):
            if element.tag not in ("tr", "li") and part == "row":
                element.addprevious(wrapper := builder.DIV({"class": name}))
                wrapper.append(element)
            elif part != "row":
                inner = builder.SPAN(element.text or "", *element, {"class": inner_name} if inner_name else {})
                element.text = None
                element.append(inner)
                element.set("class", f"{name}-{_SYNONYMS[part][0]}")


def _attribute(root, rng, listing):
    """A value is left only in an attribute, for a script to show."""
    part = rng.choice([name for name in listing.fields if name in ("price", "day", "maker")])
    attribute, on_row = rng.choice((f"data-{part}", "data-value", "content", "title")), rng.random() < 0.3
    for row in _marked(root, "row"):
        for element in _marked(row, part):
            if text := element.text_content():
                holder, name = (row, f"data-{part}") if on_row else (element, attribute)
                holder.set(name, text.lstrip("£$€"))
            element[:], element.text = [], None


def _everything(root, rng, listing):
    """Other tags, other classes, and the parts in another order."""
    _hashed(root, rng, listing)
    order = rng.random() < 0.5
    for row in _marked(root, "row"):
        if order and row.tag != "tr":
            row[:] = row[::-1]
    for element in root.xpath("//main//*"):
        if element.tag not in ("a", "img", "del", "s", "h1", "button"):
            element.tag = "span" if element.tag in ("b", "i", "time", "span") else "div"


def _item(rng, number, style):
    price = rng.randint(3, 240) + rng.choice((0, 0.5, 0.95, 0.99))
    identity = {"counted": str(number), "coded": f"{rng.choice('ABKT')}X-{number * 37 + 1000}"}[style]
    return {
        "id": identity,
        "name": " ".join(rng.sample(_WORDS, 3)).capitalize(),
        "link": f"/item/{identity}",
        "maker": rng.choice(_MAKERS),
        "stock": "In stock" if rng.random() < 0.7 else rng.choice(("Low stock", "To order")),
        "day": date(2025, 1, 1) + timedelta(rng.randrange(500)),
        "price": price,
        "list": price if rng.random() < 0.7 else price + 10,
        "was": None,
        "style": style,
    }


def first_day(seed):
    rng = random.Random(seed)
    style, count = rng.choice(("counted", "coded")), rng.randint(16, 48)
    items = [_item(rng, number, style) for number in range(1, count + 1)]
    decoys = tuple(name for name in ("list_price", "rank") if rng.random() < 0.2)
    return Listing(list(LAYOUTS)[seed % len(LAYOUTS)], items, rng.choice((12, 16, 50)), seed, (), decoys)


def updated(listing):
    """Up to 40% of the prices change and a few are withdrawn; up to a fifth of the rows go, and as many come."""
    rng = random.Random(f"{listing.seed} update")
    gone, changed = rng.uniform(0, 0.2), rng.uniform(0, 0.4)
    items = [dict(item) for item in listing.items if rng.random() >= gone]
    for item in items:
        if rng.random() < changed:
            price = round(item["price"] * rng.choice((0.7, 0.8, 0.9, 1.1)), 2)
            item["was"], item["price"] = item["price"] if price < item["price"] else None, price
        if rng.random() < changed / 3:
            item["stock"] = rng.choice(("In stock", "Low stock", "To order"))
        if rng.random() < 0.03:
            item["name"] += " II"
        if rng.random() < 0.04:
            item["price"] = None
    for number in range(rng.randint(0, len(listing.items) // 5)):
        items.insert(rng.randint(0, len(items)), _item(rng, 100 + number, listing.items[0]["style"]))
    if rng.random() < 0.3:
        rng.shuffle(items)
    return replace(listing, items=items, decoys=(*listing.decoys, *(name for name in DECOYS if rng.random() < 0.3)))


def redesigned(listing):
    """One or two changes of the markup, on top of an ordinary update."""
    rng = random.Random(f"{listing.seed} redesign")
    changes = {CHANGES[listing.seed // len(LAYOUTS) % len(CHANGES)], *rng.sample(CHANGES[:5], rng.randint(0, 1))}
    return replace(updated(listing), changes=tuple(sorted(changes, key=_ORDER.index)))


@dataclass
class Outcome:
    """What came of one second day."""

    listing: Listing
    broke: str  # what the job as it was no longer reads truly: fields, paging (and nothing else), or nothing
    alerted: bool
    kept: bool  # No current row has a value that was never true.
    repair: str  # right, refused (for something), wrong, or none (nothing proposed or refused)
    report: dict

    def __str__(self):
        made = f"{self.listing.layout} {'+'.join(self.listing.changes) or 'updated'}"
        mends = [f"{each['field']} -> {each['new']}" for each in self.report["proposals"]]
        mends += [f"{each['field']}: {each['reason']}" for each in self.report["unrepaired"]]
        flags = [name for name in ("alerted", "kept") if getattr(self, name)]
        return f"{made}: broke {self.broke}, {' '.join(flags)}; repair {self.repair}: {'; '.join(mends)}"


def try_out(project, server, before, after):
    """Run the job on both days; then repair it, and run it again."""
    server.routes = before.routes()
    project.write(before.source(server.url)).run()
    assert _current(project, server, before) == before.truth
    server.routes = after.routes()
    # What a new folder gets shows whether the job is broken, whatever the alerts say.
    fresh, first_page = _afresh(project, server, after, "broken"), replace(after, items=after.items[: after.page_size])
    broke = "nothing" if fresh == after.truth else "paging" if fresh == first_page.truth else "fields"
    code = project.run(expect=None).returncode
    alerted, now = code == 3 and bool(project.run_json.get("alerts")), _current(project, server, before)
    kept = all(row in (before.truth.get(key), after.truth.get(key)) for key, row in now.items())
    kept = kept and now.keys() >= before.truth.keys() & after.truth.keys()
    done = project.dcrawl("repair", project.file, "--write", "--json", expect=None)
    report = json.loads(done.stdout)
    if not report["proposals"]:
        return Outcome(after, broke, alerted, kept, "refused" if report["unrepaired"] else "none", report)
    if report["unrepaired"]:  # The fields that were mended must still be right.
        left, fresh = {each["field"] for each in report["unrepaired"]}, _afresh(project, server, after, "partly")
        mended = [name for name in after.fields if name not in left]
        true = [[row[name] for name in mended] for row in after.truth.values()]
        is_right = bool(fresh) and all([row[name] for name in mended] in true for row in fresh.values())
        return Outcome(after, broke, alerted, kept, "refused" if is_right else "wrong", report)
    is_right = project.run(expect=None).returncode == 0 and _current(project, server, after) == after.truth
    is_right = is_right and _afresh(project, server, after, "mended") == after.truth
    changed = {row["key"].removeprefix(server.url) for row in project.rows("records/s0") if row["change"] == "changed"}
    both = before.truth.keys() & after.truth.keys()
    is_right = is_right and changed == {key for key in both if before.truth[key] != after.truth[key]}
    return Outcome(after, broke, alerted, kept, "right" if is_right else "wrong", report)


def _afresh(project, server, listing, name):
    other = type(project)(project.folder / name)
    other.dcrawl("run", project.file, "-o", other.out, expect=None)
    return _current(other, server, listing)


def _current(project, server, listing):
    def local(value):
        return value.removeprefix(server.url) if isinstance(value, str) else value

    rows = (row for row in project.by_key().values() if row["change"] != "deleted")
    return {local(row["key"]): {name: local(row[name]) for name in listing.fields} for row in rows}
