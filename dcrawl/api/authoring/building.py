"""Making a site source's `rows` and fields by pointing at a page, and the table that they read there."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from lxml import etree
from pydantic import TypeAdapter, ValidationError

from dcrawl.api.authoring.members import JobText
from dcrawl.enums import FieldType
from dcrawl.errors import UsageError
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.fields import FieldRule, PickedRow, pick_rows
from dcrawl.extract.datasets.selectors import is_xpath, next_pages, select
from dcrawl.extract.inert.field_places import elements_read
from dcrawl.extract.inert.markup import Highlights, elements_of, inert_page
from dcrawl.extract.locating.new_listing import keys_of
from dcrawl.extract.locating.pointing import NothingThere, field_at, next_link_at, rows_around
from dcrawl.extract.locating.spots import Fragment
from dcrawl.job.job_file import Location
from dcrawl.job.sources.base import check_field_name
from dcrawl.job.sources.site_fields import SiteField
from dcrawl.job.values import Selector

TYPES = [each.value for each in FieldType]
MOST_SHOWN = 50
_MOST_READ = 2000  # rows of one page
_SELECTOR: TypeAdapter[str] = TypeAdapter(Selector)


@dataclass(frozen=True)
class WrittenField:
    """A field as the job has it."""

    name: str
    selector: str
    type: str
    rule: FieldRule | None  # None if it is not valid


@dataclass
class PageTable:
    """What a run would read in one page. Elements are given by their numbers in the page as it is shown."""

    matches: int = 0  # of `rows`
    rows: list[PickedRow] = field(default_factory=list)
    filled: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    next_page: str | None = None
    framed: list[int] = field(default_factory=list)
    marked: dict[int, str] = field(default_factory=dict)


def site_sources(text: str) -> dict[int, str]:
    """Their names, by their places in the job. There are none while the YAML is not valid."""
    with suppress(UsageError):
        sources = JobText(text).get(("sources",))
        maps = (each for each in enumerate(sources if isinstance(sources, list) else ()) if isinstance(each[1], dict))
        return {at: str(each.get("name") or at + 1) for at, each in maps if str(each.get("kind")).lower() == "site"}
    return {}


def digest_of(page: Fragment) -> str:
    """An element's number means the same in two pages that have the same."""
    return text_hash(etree.tostring(page.node.root, encoding="unicode"))[:16]


def shown_page(page: Fragment, rows: str = "", selectors: dict[str, str] | None = None) -> str:
    """As HTML that is safe to show, with the rows and what the selectors find in them, by name, highlighted."""
    rules = [rule for name, each in (selectors or {}).items() if (rule := _rule(name, each))]
    return inert_page(page.node.root, _places(page, _valid(rows), rules))


class SiteBuilder:
    """One site source of a job's text. Each change raises UsageError or CannotEdit if it cannot be made."""

    def __init__(self, text: str, index: int) -> None:
        self._job, self._place = JobText(text), ("sources", index)
        self.other_rows: dict[str, int] = {}  # what else the last pointing at rows may have meant

    @property
    def text(self) -> str:
        return self._job.text

    def value(self, key: str) -> str:
        """Of a list, the first."""
        found = self._job.get((*self._place, key))
        found = found[0] if isinstance(found, list) and found else found
        return found if isinstance(found, str) else ""

    @property
    def fields(self) -> list[WrittenField]:
        found = []
        for name, written in self._fields().items():
            keys = written if isinstance(written, dict) else {"css": written}
            selector, kind = keys.get("css") or keys.get("xpath") or "", keys.get("type") or "string"
            kind = "json" if keys.get("fields") else str(kind).lower()
            found.append(WrittenField(name, str(selector), kind, _rule(name, written)))
        return found

    def point(self, page: Fragment, number: int, purpose: str) -> str:
        """`purpose` is rows, text, link or next_page. Gives the key, or the name of the field, that it has set."""
        elements = elements_of(page.node.root)
        if number >= len(elements):
            raise UsageError("the page has no such element")
        try:
            if purpose == "rows":
                self.other_rows = rows_around(page, elements[number])
                self.set("rows", best := next(iter(self.other_rows)))
                del self.other_rows[best]
                if "max_depth" not in self._job.get(self._place):  # A listing's rows are not on the pages it links to.
                    self._job.put((*self._place, "max_depth"), 0)
            elif purpose == "next_page":
                self.set("next_page", next_link_at(page, elements[number]))
            else:
                rows = _valid(self.value("rows"))
                return self._add(*field_at(page, rows, elements[number], as_link=purpose == "link"))
        except NothingThere as error:
            raise UsageError(str(error)) from None
        return purpose

    def set(self, key: str, value: str) -> None:
        """`key` is rows, key or next_page. An empty value removes it."""
        if key not in ("rows", "key", "next_page"):
            raise UsageError(f'"{key[:40]}" cannot be set here')
        self._job.put((*self._place, key), value.strip() or None)

    def change_field(self, position: int, part: str, value: str) -> None:
        """`part` is its name, selector or type."""
        (name, place), value = self._field(position), value.strip()
        written = self._job.get(place)
        if part == "name":
            if value != name and (fault := self._fault_in(value, besides=name)):
                raise UsageError(f'the name "{value[:80]}" {fault}')
            self._job.rename(place, value)
            if self.value("key") == name:
                self.set("key", value)
        elif not value:
            raise UsageError(f'the field "{name}" needs a {part}')
        elif not isinstance(written, dict):
            language = "xpath" if is_xpath(str(written)) else "css"
            self._job.put(place, value if part == "selector" else {language: written, "type": value})
        elif part == "selector":
            new, old = ("xpath", "css") if is_xpath(value) else ("css", "xpath")
            self._job.put((*place, new), value)
            self._job.put((*place, old), None)
        else:
            self._job.put((*place, "type"), value)
            if value not in ("int", "float", "date", "timestamp"):
                self._job.put((*place, "locale"), None)

    def remove_field(self, position: int) -> None:
        name, place = self._field(position)
        self._job.put(place if len(self._fields()) > 1 else place[:-1], None)
        if self.value("key") == name:
            self.set("key", "")

    def clear(self) -> None:
        for key in ("fields", "key", "rows"):
            self._job.put((*self._place, key), None)

    def table(self, page: Fragment) -> PageTable:
        """A field that is not valid is left out."""
        rules, selector = [each.rule for each in self.fields if each.rule], _valid(self.value("rows"))
        if self.value("rows") and not selector:
            return PageTable()
        table = PageTable(len(select(page.node, selector)) if selector else 1)
        table.rows = pick_rows(page.node, selector, tuple(rules), page.base)
        table.filled.update(name for row in table.rows for name, value in row.values.items() if value is not None)
        table.warnings = list(self._warnings(table, rules))
        if link := _valid(self.value("next_page")):
            table.next_page = next(iter(next_pages(page.node, link)), None)
        places, numbers = (
            _places(page, selector, rules),
            {each: n for n, each in enumerate(elements_of(page.node.root))},
        )
        table.framed = [numbers[each] for each in places.framed]
        table.marked = {numbers[each]: name for each, name in places.marked.items()}
        return table

    def _warnings(self, table: PageTable, rules: list[FieldRule]) -> Iterator[str]:
        misfits = Counter(name for row in table.rows for name in row.invalid)
        for name, count in misfits.items():
            yield f"`{name}` does not fit its type or `regex` in {count:,} of {len(table.rows):,} rows"
        key = self.value("key")
        if any(rule.name == key for rule in rules):
            own = len({row.text_of(key) for row in table.rows} - {None})
            if own < len(table.rows):
                yield f"each row needs its own key, but `{key}` tells only {own:,} of {len(table.rows):,} apart"
        elif not key and (own := len({repr(row.data) for row in table.rows})) < len(table.rows):
            yield f"rows that are alike become one record, so these {len(table.rows):,} give {own:,}; add a field"

    def _fields(self) -> dict[str, Any]:
        found = self._job.get((*self._place, "fields"))
        return found if isinstance(found, dict) else {}

    def _field(self, position: int) -> tuple[str, Location]:
        if position >= len(names := list(self._fields())):
            raise UsageError("that field is gone")
        return names[position], (*self._place, "fields", names[position])

    def _add(self, rule: FieldRule, names: Iterator[str]) -> str:
        if twin := next((each.name for each in self.fields if each.selector == rule.css), None):
            raise UsageError(f'that is the field "{twin}" already')
        name = next(name for name in names if not self._fault_in(name))
        self._job.put((*self._place, "fields", name), keys_of(rule))
        return name

    def _fault_in(self, name: str, besides: str = "") -> str | None:
        if name.lower() in (each.lower() for each in self._fields() if each != besides):
            return "is another field's"
        try:
            check_field_name(name)
        except ValueError as error:
            return str(error)
        return None


def _rule(name: str, written: Any) -> FieldRule | None:
    with suppress(ValidationError):
        if (checked := SiteField.model_validate(written)).css or checked.xpath:
            return checked.rule(name)
    return None


def _valid(selector: str) -> str | None:
    with suppress(ValidationError):
        return _SELECTOR.validate_python(selector) if selector else None
    return None


def _places(page: Fragment, rows: str | None, rules: list[FieldRule]) -> Highlights:
    scopes = [each for each in select(page.node, rows) if etree.iselement(each.root)] if rows else [page.node]
    marked: dict[Any, str] = {}
    for scope in islice(scopes, _MOST_READ):
        for row in pick_rows(scope, None, tuple(rules), page.base):
            found = (rule for rule in rules if row.data[rule.name] is not None)
            marked |= {each: rule.name for rule in found for each in elements_read(scope, rule, row.data[rule.name])}
    return Highlights(marked, tuple(each.root for each in scopes if rows))
