"""What a sample of a source's items says about its job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from json import loads

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.selectors import parse_for_selectors, select
from dcrawl.items import Document, Record, Row
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.site import SiteSource
from dcrawl.store.folder import Folder
from dcrawl.store.warc.bodies import Bodies, Place
from dcrawl.tables import BLOCKERS, Column
from dcrawl.wording import plural

_LONGEST_EXAMPLE = 200


@dataclass(frozen=True)
class FieldRate:
    """How often a field got a value."""

    type: FieldType
    matched: int
    of: int
    invalid: int  # rows in which what was found did not fit
    example: str | None  # of those


@dataclass(frozen=True)
class BlockedUrl:
    """A URL that could not be had."""

    url: str
    type: str
    evidence: str
    advice: str


def field_rates(
    records: Sequence[Record], columns: list[Column], prefix: str, mask: Callable[[str], str]
) -> dict[str, FieldRate]:
    """`prefix` begins the names by which a child table's fields are counted."""
    rates = {}
    for name, kind, _ in columns:
        matched = sum(record.values.get(name) not in (None, "", []) for record in records)
        misfits = [each.misfits[prefix + name] for each in records if each.misfits and prefix + name in each.misfits]
        example = mask(misfits[0])[:_LONGEST_EXAMPLE] if misfits else None
        rates[name] = FieldRate(kind, matched, len(records), len(misfits), example)
    return rates


def record_row(record: Record, columns: list[Column]) -> Row:
    """As an export would have it, less what only a run can say."""
    row = {"key": record.key}
    for name, kind, _ in columns:
        value = record.values.get(name)
        row[name] = loads(value) if value and kind is FieldType.JSON else value
    return row | {"fetched_from": record.url, "data": record.data}


def blockers_of(folder: Folder, source: str) -> list[BlockedUrl]:
    rows = (row for row in folder.rows(BLOCKERS.name) if row["source"] == source)
    return [BlockedUrl(row["url"], row["type"], row["evidence"], row["advice"]) for row in rows]


def unmatched_rows(folder: Folder, source: Source, pages: Sequence[Document], records: Sequence[Record]) -> str | None:
    """Which of a site's pages gave no record, and what is to blame."""
    fruitful = {record.url for record in records}
    bare = [page for page in pages if page.url not in fruitful]
    if not (isinstance(source, SiteSource) and source.fields and bare):
        return None
    if records:
        return f"{len(bare):,} of {plural(len(pages), 'page')} gave no row, such as {bare[0].url}"
    bodies, url = Bodies(folder), bare[0].url
    htmls = {page.url: html for page in bare if (html := bodies.html(Place(*page.capture[:2]), page.url))}
    if not htmls:
        return f"{url} is {bare[0].media_type}, and selectors read only HTML"
    for each, html in htmls.items():
        if source.rows and (found := len(select(parse_for_selectors(html), source.rows))):
            return f"`rows` ({source.rows}) matches {plural(found, 'element')} in {each}, but no field is found in any"
    what = f"`rows` ({source.rows}) matches nothing" if source.rows else "no field is found"
    where = f"{plural(len(bare), 'page')}, such as {url}" if len(bare) > 1 else url
    if "tbody" in (source.rows or "") and not any("<tbody" in html.lower() for html in htmls.values()):
        return f"{what} in {where}: the HTML has no `tbody`, which only a browser adds"
    scripts = "" if source.render == "always" else "; if scripts add the rows, set `render: always`"
    return f"{what} in {where}. `dcrawl probe URL` proposes selectors for a listing{scripts}"
