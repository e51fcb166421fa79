"""`each`: the inputs for which a source is run."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import orjson
from pydantic import Field, PrivateAttr, TypeAdapter, ValidationInfo, field_validator, model_validator

from dcrawl.extract.datasets.values import matches
from dcrawl.job.input_files import read_inputs
from dcrawl.job.values import AnyCase, Day, OneOrMore, Regex, Section, seconds_in
from dcrawl.spooling.lists import SpooledList, in_batches
from dcrawl.spooling.sets import distinct
from dcrawl.tables import Column, Table

TODAY = "today"
CARRIED = "Carried from"  # begins the description of such a column
_GOES_WITH = {"column": "file", "step": "dates", "field": "source", "refresh": "source", "carry": "source"}
_ORIGIN = re.compile(r"https?://[^/?#\\\s]+(?=/)")
_NAMES: TypeAdapter[list[str]] = TypeAdapter(Annotated[list[str], OneOrMore])
_RENAMED: TypeAdapter[dict[str, str]] = TypeAdapter(dict[str, str])


class Input(NamedTuple):
    """One value, batch of values or window of dates for which a source is run."""

    label: str | None = None  # what rows carry in `input`
    values: tuple[str, ...] = ()
    window: tuple[date, date] | None = None

    @classmethod
    def of(cls, values: Iterable[str]) -> "Input":
        batch = tuple(values)
        return cls(",".join(batch), batch)

    @property
    def variables(self) -> dict[str, Any]:
        variables: dict[str, Any] = {"value": self.label or "", "values": list(self.values)}
        if self.window:
            start, end = self.window
            variables |= {"start": start, "end": end, "stop": end + timedelta(days=1)}
        return variables


def batches(values: Iterable[str], size: int) -> Iterator[Input]:
    return (Input(value, (value,)) for value in values) if size == 1 else map(Input.of, in_batches(values, size))


def by_origin(inputs: Iterable[Input]) -> Iterator[Input]:
    """For finding the hosts of a long list quickly: the URLs of one origin give way to that origin."""
    met = set[str]()
    for given in inputs:
        if len(given.values) != 1 or not (origin := _ORIGIN.match(given.values[0])):
            yield given
        elif origin[0] not in met:
            met.add(origin[0])
            yield Input.of([origin[0]])


def halves(first: str, last: str) -> list[list[str]]:
    """A window of days as two; nothing if it is one day."""
    start, end = date.fromisoformat(first), date.fromisoformat(last)
    middle = start + timedelta(days=(end - start).days // 2)
    return [[first, middle.isoformat()], [(middle + timedelta(days=1)).isoformat(), last]] if start < end else []


class Each(Section):
    """Where a source's inputs come from."""

    values: Annotated[list[str], OneOrMore, Field(min_length=1)] | None = None
    """The inputs themselves."""
    file: str | None = None
    """A text file with an input on each line, or a CSV, XLSX, XLS or ODS file."""
    column: str | None = None
    """The header of that file's column, in any case."""
    dates: Annotated[list[Day], Field(min_length=2, max_length=2)] | None = None
    """The first and last day, as `2020-01-31` or `today`. Each window between them gives `{{start}}` and `{{end}}`."""
    step: Annotated[Literal["day", "month", "year"], AnyCase] = "month"
    """The windows: each calendar `day`, `month` or `year`."""
    source: str | None = None
    """An earlier source, whose rows are the inputs."""
    field: str | None = None
    """That source's column; `key`, or `url` for its documents, if null. Lists are flattened."""
    refresh: Annotated[str, AnyCase] = "changed"
    """Which rows a pass asks for: the new and `changed`, `all`, or also those not asked for in an age such as `7d`."""
    carry: list[str] | dict[str, str] = Field(default_factory=dict)
    """Its columns to copy into this source's records. A map renames them: `{list_price: price}`."""
    regex: Regex | None = None
    """Keeps only the first group of this expression, or its whole match. A row's value that lacks it is left out."""
    shared: bool = False
    """Other sources read the same list: a value in which `regex` finds nothing is left to them."""
    batch: Annotated[int, Field(ge=1, le=10_000)] = 1
    """Values for each request."""

    _listed: Sequence[str] = PrivateAttr(default=())
    _misfits: Sequence[str] = PrivateAttr(default=())
    _carried_columns: list[Column] = PrivateAttr(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _bare_list(cls, value: Any) -> Any:
        return {"values": value} if isinstance(value, list) else value

    @field_validator("refresh")
    @classmethod
    def _word_or_age(cls, value: str) -> str:
        if value not in ("changed", "all") and not seconds_in(value):
            raise ValueError("must be `changed`, `all`, or an age such as 7d, 12h or 30m")
        return value

    @field_validator("carry", mode="plain")
    @classmethod
    def _names(cls, value: Any) -> Any:
        """Chosen here rather than by the union, whose errors would name both of its sides."""
        return (_RENAMED if isinstance(value, dict) else _NAMES).validate_python(value)

    @model_validator(mode="after")
    def _one_origin(self, info: ValidationInfo) -> Self:
        origins = [name for name in ("values", "file", "dates", "source") if getattr(self, name) is not None]
        if len(origins) != 1:
            raise ValueError("needs exactly one of `values`, `file`, `dates` and `source`")
        for key, needed in _GOES_WITH.items():
            if key in self.model_fields_set and origins != [needed]:
                raise ValueError(f"has `{key}`, which goes only with `{needed}`")
        if self.dates and (self.batch > 1 or (TODAY not in self.dates and self.dates[0] > self.dates[1])):
            raise ValueError("cannot batch dates" if self.batch > 1 else "has its last day before its first")
        listed: Sequence[str] = self.values or ()
        if self.file is not None:
            try:
                listed = read_inputs(
                    (info.context or {}).get("base", Path()) / Path(self.file).expanduser(), self.column
                )
            except ValueError as error:
                raise ValueError(f"names the file {self.file}, which {error}") from None
        if self.regex or self.values:  # A file's values are never empty.
            self._misfits = SpooledList(value for value in listed if not self.wanted_part(value))
            listed = SpooledList(filter(None, map(self.wanted_part, listed)))
        if self._misfits and not self.shared:
            raise ValueError(f"has the value {self._misfits[0][:80]!r}, in which `regex` finds nothing")
        self._listed = SpooledList(distinct(listed))
        return self

    @property
    def max_age(self) -> float | None:
        return seconds_in(self.refresh)

    @property
    def has_no_share(self) -> bool:
        """Whether all of a shared list is left to other sources."""
        return self.shared and bool(self.values or self.file) and not self._listed

    @property
    def is_whole(self) -> bool:
        """Whether each pass has all the inputs."""
        return self.source is None or self.refresh == "all"

    @property
    def carried(self) -> dict[str, str]:
        """Each column's name here, with its name in the earlier source."""
        return self.carry if isinstance(self.carry, dict) else {name: name for name in self.carry}

    @property
    def carried_columns(self) -> list[Column]:
        return self._carried_columns

    def cells(self, row: Mapping[str, Any]) -> str:
        """JSON of the carried cells of one of this source's rows, which is empty if all are null."""
        filled = {name: row[name] for name in sorted(self.carried) if row.get(name) is not None}
        return orjson.dumps(filled).decode() if filled else ""

    def table_among(self, tables: list[Table]) -> Table:
        """The one of the earlier source's that gives the inputs."""
        return next(table for table in tables if self.field is None or self.field in table.types)

    def take_types(self, table: Table) -> None:
        """Give the carried columns the types that they have in the earlier source's table."""
        self._carried_columns = [
            Column(name, table.types[theirs], f"{CARRIED} `{theirs}` of the source `{self.source}`.")
            for name, theirs in self.carried.items()
        ]

    def unwanted(self, everyones: Iterable["Each"]) -> str | None:
        """The first value of a shared list that no source takes."""
        sharers = [
            each for each in everyones if (each.file, each.column, each.values) == (self.file, self.column, self.values)
        ]
        return next((value for value in self._misfits if not any(each.wanted_part(value) for each in sharers)), None)

    def wanted_part(self, value: str) -> str | None:
        return next(iter(matches(self.regex, value)), None) if self.regex else value

    def stated_inputs(self, today: date) -> Iterator[Input]:
        """The inputs, unless they come from another source."""
        if self.dates is None:
            yield from batches(self._listed, self.batch)
            return
        start, last = (today if day == TODAY else date.fromisoformat(day) for day in self.dates)
        while start <= last:
            end = min(last, self._last_day(start))
            yield Input(f"{start}/{end}", (f"{start}/{end}",), (start, end))
            start = end + timedelta(days=1)

    def _last_day(self, day: date) -> date:
        if self.step == "month":
            return (day.replace(day=28) + timedelta(days=4)).replace(day=1) - timedelta(days=1)
        return day if self.step == "day" else day.replace(month=12, day=31)
