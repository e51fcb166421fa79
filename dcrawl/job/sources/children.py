"""`children`: the lists inside a record that become tables of their own."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from dcrawl.extract.datasets.children import ChildRules
from dcrawl.job.sources.base import DistinctNames, FieldName, Source
from dcrawl.job.sources.path_fields import PathField, path_rules
from dcrawl.job.values import DataPath, Section
from dcrawl.tables import PARENT_KEY, Column


class Child(Section):
    """A list inside each record."""

    records: DataPath
    """The path from the parent record to the list."""
    key: DataPath | None = None
    """The path to a child's identity within its parent; its content hash if null."""
    fields: Annotated[dict[FieldName, PathField], DistinctNames] = Field(default_factory=dict)
    """Typed columns, by paths from the child."""

    def rules(self, name: str) -> ChildRules:
        return ChildRules(name, self.records, self.key, path_rules(self.fields))

    @model_validator(mode="after")
    def _leaves_parent_key(self) -> Self:
        if PARENT_KEY.name in map(str.lower, self.fields):
            raise ValueError(f'has a field "{PARENT_KEY.name}", which is a built-in column; call it something else')
        return self


class ChildSource(Source):
    """What the folder and `each.source` know a child table as: a source whose rows another's replies bring."""

    key: str | None
    fields: dict[str, PathField]

    @classmethod
    def of(cls, name: str, child: Child) -> "ChildSource":
        return cls.model_construct(name=name, kind="child", key=child.key, fields=child.fields)

    @property
    def url_templates(self) -> list[str]:
        return []

    @property
    def declared_fields(self) -> dict[str, Any]:
        return self.fields

    @property
    def columns(self) -> list[Column]:
        return [PARENT_KEY, *(super().columns or ())]
