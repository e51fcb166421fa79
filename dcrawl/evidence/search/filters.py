"""Which documents and records a search looks in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from dcrawl.errors import UsageError
from dcrawl.extract.cleaning import storable
from dcrawl.protocols.urls import host_of, resolve, site_of, with_scheme
from dcrawl.tables import DOCUMENTS, child_name

MOST_VALUES = 100
_DATE = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?", re.ASCII)
_LANGUAGE = re.compile(r"([a-z]{2,3})(?:[-_][a-z0-9_-]+)?")
_ROW_DATE = "coalesce(published, captured)"


@dataclass(frozen=True)
class Filters:
    """A row must fit each filter that is given, and any one of that filter's values."""

    sources: Sequence[str] = ()  # each with its child tables
    hosts: Sequence[str] = ()  # each with its subdomains
    languages: Sequence[str] = ()
    since: str | None = None  # a year, month or day, which is included
    until: str | None = None
    history: bool = False  # earlier versions too, and what has been deleted
    documents_only: bool = False

    @property
    def source_names(self) -> list[str]:
        return _each("--source", self.sources)

    def as_sql(self) -> tuple[str, dict[str, str]]:
        """A condition on the index's `versions`, and its parameters. Raises UsageError for a bad value."""
        since, until = _date("--since", self.since), _date("--until", self.until)
        if since and until and since[: len(until)] > until:
            raise UsageError(f"--since {since} is after --until {until}")
        tests: list[tuple[str, list[str]]] = [
            (f"source = :? OR instr(source, :? || '{child_name('', '')}') = 1", self.source_names),
            ("substr('.' || host, -length(:?) - 1) = '.' || :?", list(map(_host, _each("--host", self.hosts)))),
            ("language = :?", list(map(_language, _each("--language", self.languages)))),
            # A date that is only a year or a month fits if any of its days does.
            (f"{_ROW_DATE} >= substr(:?, 1, length({_ROW_DATE}))", [since] if since else []),
            (f"substr({_ROW_DATE}, 1, length(:?)) <= :?", [until] if until else []),
            ("home = :?", [DOCUMENTS.name] if self.documents_only else []),
        ]
        conditions, parameters = ["1"], dict[str, str]()
        for number, (test, values) in enumerate(tests):
            named = {f"f{number}_{place}": value for place, value in enumerate(values)}
            conditions += [f"({' OR '.join(test.replace('?', name) for name in named)})"] * bool(named)
            parameters |= named
        return " AND ".join(conditions), parameters


def language_code(tag: str) -> str | None:
    """The shortest code for a language, so that `en-GB` and a catalogue's `eng` are both `en`."""
    if not (found := _LANGUAGE.fullmatch(tag.strip().lower())):
        return None
    if len(found[1]) == 2:
        return found[1]
    from babel.core import get_global

    return str(get_global("language_aliases").get(found[1], found[1])).partition("_")[0]


def _each(option: str, typed: Sequence[str]) -> list[str]:
    typed = [typed] if isinstance(typed, str) else typed
    values = [value.strip() for each in typed for value in storable(each).split(",") if value.strip()]
    if typed and not 0 < len(values) <= MOST_VALUES:
        raise UsageError(f"{option} takes 1 to {MOST_VALUES} values, not {len(values):,}")
    return values


def _host(typed: str) -> str:
    if not (found := resolve(with_scheme(typed.lstrip("*.")))):
        raise UsageError(f'--host takes a name such as example.org, not "{typed[:100]}"')
    return site_of(host_of(found.key))


def _language(typed: str) -> str:
    if not (code := language_code(typed)):
        raise UsageError(f'--language takes an ISO 639 code such as en or vi, not "{typed[:100]}"')
    return code


def _date(option: str, typed: str | None) -> str | None:
    if typed is None:
        return None
    try:
        if found := _DATE.fullmatch(typed.strip()):
            day = date(*(int(number or 1) for number in found.groups()))
            return day.isoformat()[: 1 + 3 * (found.lastindex or 1)]
    except ValueError:
        pass
    raise UsageError(f'{option} takes a year, month or day, as in 2024, 2024-05 or 2024-05-31, not "{typed[:100]}"')
