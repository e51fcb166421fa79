"""The keys of a `database` source."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import jmespath
from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from dcrawl.extract.cleaning import text_hash
from dcrawl.job.sources.base import DistinctNames, FieldName, Source
from dcrawl.job.sources.expect import Remedies
from dcrawl.job.sources.path_fields import PathField
from dcrawl.job.values import Count, Duration, OneOrMore
from dcrawl.masking import NO_SECRETS, TOKEN
from dcrawl.protocols.databases.addresses import (
    Address,
    System,
    parse_address,
    public_part,
    result_url,
    without_passwords,
)
from dcrawl.protocols.databases.queries import check_query
from dcrawl.protocols.templates import PLACEHOLDER, placeholders
from dcrawl.wording import plural

_DRIVERS = {System.POSTGRESQL: "psycopg", System.MYSQL: "pymysql"}
_INSTALL = 'install the extra dcrawl[databases]: in dcrawl\'s source folder, run pip install ".[databases]"'


def column_path(column: str) -> str:
    return column if column.isascii() and column.isidentifier() else json.dumps(column, ensure_ascii=False)


def _with_paths(fields: Any) -> Any:
    """A field without a path is the column of its name, and a list is so many of those."""
    if isinstance(fields, list) and all(isinstance(name, str) for name in fields):
        fields = dict.fromkeys(fields)
    if not isinstance(fields, dict):
        return fields
    return {
        name: {"path": column_path(name), **(field or {})} if field is None or isinstance(field, dict) else field
        for name, field in fields.items()
    }


class ColumnField(PathField):
    """A field of a row, which is always JSON."""

    @field_validator("path", mode="before")
    @classmethod
    def _is_jmespath(cls, path: Any) -> Any:
        try:
            return jmespath.compile(path).expression if isinstance(path, str) else path
        except jmespath.exceptions.JMESPathError:
            raise ValueError(f"is not JMESPath; a column of that name is written '{json.dumps(path)}'") from None


class DatabaseSource(Source):
    """The rows that one query gives in SQLite, PostgreSQL, MySQL or MariaDB."""

    default_delay: ClassVar[float | None] = 0.0
    remedies: ClassVar[Remedies] = Remedies("Mend the query or the field")

    url: str = Field(repr=False)
    """The database, such as `sqlite:///shop.db` or `${DB}`."""
    query: str
    """One `SELECT`, in that database's dialect."""
    key: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    """The column, or the columns, that identify a row; its content hash if there are none."""
    fields: Annotated[dict[FieldName, ColumnField], BeforeValidator(_with_paths), DistinctNames] = Field(
        default_factory=dict
    )
    """Typed columns beside `data`, which always has the whole row."""
    max_rows: Count = 10_000
    """A result with more rows is a `truncated` blocker. The rows up to here are kept, and nothing is deleted."""
    timeout: Annotated[Duration, Field(gt=0, le=86_400)] = 30
    """Seconds after which the query is ended, or a time such as `5m`."""
    volatile: Annotated[list[str], OneOrMore] = Field(default_factory=list)
    """Columns in which a difference is no change."""
    deletions: bool = True
    """A record that a whole result no longer has is `deleted`. Not for a query that gives only the newest rows."""

    _address: Address | None = PrivateAttr(None)

    @property
    def connection(self) -> Address | None:
        """None if it is in a secret that is not set, as a plan and a replay allow."""
        return self._address

    @property
    def url_templates(self) -> list[str]:
        return [self.result_url(None)]

    def result_url(self, label: str | None) -> str:
        return result_url(self.url, text_hash(self.query.strip())[:12], label)

    @property
    def templated(self) -> list[Any]:
        return [self.query]

    @property
    def request(self) -> Any:
        return self.url_templates

    @property
    def declared_fields(self) -> dict[str, Any]:
        return self.fields

    @property
    def shows_deletions(self) -> bool:
        """A query whose dates move on says nothing about what it has left behind."""
        return self.deletions and "now" not in dict(placeholders(self.query))

    @property
    def lists_only_newest(self) -> bool:
        return not (self.shows_deletions or (self.each and self.each.source))

    @cached_property
    def secrets_by_origin(self) -> dict[str, frozenset[str]]:
        """No web server is sent its secrets."""
        return {}

    @cached_property
    def hosts(self) -> frozenset[str]:
        unknown = TOKEN.sub(r"${\1}", public_part(self.url))
        return frozenset(filter(None, [self._address.server if self._address else unknown]))

    @cached_property
    def sites(self) -> frozenset[str]:
        """Naming a database lets no link lead to a web server on its private host."""
        return frozenset()

    def is_invited_to(self, origin: str) -> bool:
        return True

    def _targets(self) -> list[str]:
        return [self.url_templates[0], f"up to {plural(self.max_rows, 'row')} in {self.timeout:g} s"]

    @field_serializer("url")
    def _recorded_url(self, url: str) -> str:
        return without_passwords(url)

    @model_validator(mode="after")
    def _can_be_asked(self, info: ValidationInfo) -> Self:
        context = info.context or {}
        secrets = context.get("secrets", NO_SECRETS)
        with _blaming("url"):
            if PLACEHOLDER.search(without_passwords(self.url)):
                raise ValueError("has a placeholder, but only `query` may have one")
            if context.get("is_offline") and TOKEN.search(secrets.reveal(public_part(self.url))):
                return self
            self._address = address = parse_address(self.url, secrets, context.get("base", Path()))
            if not context.get("is_offline") and not find_spec(driver := _DRIVERS.get(address.system, "sqlite3")):
                raise ValueError(f"needs the driver {driver}; {_INSTALL}")
        with _blaming("query"):
            check_query(self.query, address.system)
        return self


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    """Gives an error that key's line. Unlike in a key's own validator, the message does not repeat the value."""
    try:
        yield
    except ValueError as error:
        details: Any = {"type": "value_error", "loc": (key,), "input": {}, "ctx": {"error": error}}
        raise ValidationError.from_exception_data(key, [details]) from None
