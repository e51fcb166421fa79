"""Fields that are read from a record by a path."""

from typing import Any, ClassVar

from dcrawl.extract.datasets.records import PathRule
from dcrawl.job.sources.base import BaseField
from dcrawl.job.values import (
    DataPath,
    XPath,
)


class PathField(BaseField):
    """A field that a JMESPath or XPath finds."""

    locator: ClassVar[str] = "path"

    path: DataPath
    """The value's path from the record. A bare string in place of the map is this."""
    item: DataPath | None = None
    """A path that is applied to each match, such as `concat(ForeName, ' ', LastName)`."""
    join: str | None = None
    """Makes all matches one text, with this between them."""


class XPathField(PathField):
    """A field of a record that is always XML."""

    path: XPath
    item: XPath | None = None


def path_rules(fields: dict[str, Any]) -> tuple[PathRule, ...]:
    return tuple(PathRule(name, **dict(field)) for name, field in fields.items())
