"""The keys of a source that would collect a listing, from its first page."""

import re
from dataclasses import dataclass, field
from typing import Any

from dcrawl.enums import FieldType
from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.datasets.fields import FieldRule, pick_rows
from dcrawl.extract.datasets.selectors import next_pages
from dcrawl.extract.locating import markup
from dcrawl.extract.locating.locators import Locator, rows_at
from dcrawl.extract.locating.new_fields import fields_of, key_among
from dcrawl.extract.locating.next_links import next_link_selector
from dcrawl.extract.locating.repeated import rows_selectors
from dcrawl.extract.locating.spots import Fragment

_MOST_ROWS = 60  # that fields are chosen by
_LEAST_LINKED = 8
_PAGE_NUMBER = re.compile(r"(?i)page\W?\d|=\d+(?:&|$)|/\d{1,4}/?$|[?&](?:after|cursor)=")
_MOST_PAGES = 1000  # in a run, as some pagers have no end
_MORE = re.compile(
    r"(?i)(?:load|show|view|see) more(?: (?:products|results|items|posts|articles))?\W*|next(?: page)?\W*"
)


@dataclass
class ListingProposal:
    """A listing's keys, and what they read in the page."""

    keys: dict[str, Any]
    rows: int
    fields: list[dict[str, Any]]  # each with `name`, `matched` and an `example`
    warnings: list[str] = field(default_factory=list)


def propose_listing(page: Fragment) -> ListingProposal | None:
    """None unless the page is a listing, whose rows have two fields or more."""
    return next(filter(None, (_proposal(selector, page) for selector in rows_selectors(page))), None)


def _proposal(selector: str, page: Fragment) -> ListingProposal | None:
    rows = rows_at(page, Locator(selector))
    fields = fields_of(rows[:: -(-len(rows) // _MOST_ROWS)])
    if len(fields) < 2:
        return None
    rules = tuple(rule for rule, _ in fields)
    picked = pick_rows(page.node, selector, rules, page.base)
    texts = {
        rule.name: [row.text_of(rule.name) for row in picked if row.values[rule.name] is not None] for rule in rules
    }
    key, next_page = key_among(fields), next_link_selector(page)
    key = key if key and len(set(texts[key])) == len(picked) else None
    is_paged = next_page and any(map(_PAGE_NUMBER.search, next_pages(page.node, next_page)))  # not the next article
    if not (is_paged or _are_items(rows, texts, page)):
        return None
    # Where the rows that were not looked at do not fit a type, the field stays text.
    misfits = {name for row in picked for name in row.invalid}
    keys = {
        "max_depth": 0,
        "max_pages": _MOST_PAGES if next_page else None,
        "next_page": next_page,
        "rows": selector,
        "key": key,
        "fields": {rule.name: rule.css if rule.name in misfits else keys_of(rule) for rule in rules},
    }
    shown = [
        {
            "name": name,
            "matched": sum(row.data[name] is not None for row in picked),
            "example": clean_line(next(iter(found), None), 60),
        }
        for name, found in texts.items()
    ]
    proposal = ListingProposal({name: value for name, value in keys.items() if value is not None}, len(picked), shown)
    if not key:
        proposal.warnings.append(
            "no field is evidently each row's own, so there is no `key`: a row that changes is a new one"
        )
    if not next_page and (button := _more_button(page, rows)):
        proposal.warnings.append(
            f'"{button}" may load more rows, which this job does not get; see `actions` and `next_page`'
        )
    return proposal


def _are_items(rows: list[Fragment], texts: dict[str, list[str | None]], page: Fragment) -> bool:
    """A page about one thing has its steps, features and reviews in rows too."""
    if page.node.css('meta[property="og:type"][content$="product"]'):
        return False
    is_linked = "title" in texts and len(set(texts.get("link", ()))) >= 0.8 * len(rows) and len(rows) >= _LEAST_LINKED
    return is_linked or rows[0].node.root.tag == "tr" or len(texts.get("price", ())) >= len(rows) / 2


def keys_of(rule: FieldRule) -> Any:
    """As a job has it."""
    if rule.type is FieldType.STRING:
        return rule.css
    keys = {"css": rule.css, "type": rule.type.value, "regex": rule.regex, "locale": rule.locale}
    return {name: value for name, value in keys.items() if value}


def _more_button(page: Fragment, rows: list[Fragment]) -> str | None:
    after = rows[-1].node.root.xpath("following::*[self::a or self::button][position() <= 30]")
    return next(filter(_MORE.fullmatch, map(markup.text_of, after)), None)
