"""The keys of an `oai` source."""

from typing import Annotated, Any

from pydantic import Field

from dcrawl.enums import FieldType
from dcrawl.job.sources.base import DistinctNames, FieldName, ServiceSource
from dcrawl.job.sources.path_fields import XPathField
from dcrawl.job.values import (
    Bound,
)


def _dublin_core() -> dict[str, XPathField]:
    lists = ("creator", "subject", "contributor", "identifier", "relation", "format", "coverage", "source", "rights")
    elements = ("title", "date", "description", "publisher", "type", "language", *lists)
    header = {
        "datestamp": XPathField(path="header/datestamp", type=FieldType.TIMESTAMP),
        "sets": XPathField(path="header/setSpec", type=FieldType.LIST),
    }
    return header | {
        "dc_source" if name == "source" else name: XPathField(
            path=f".//dc:{name}", type=FieldType.LIST if name in lists else FieldType.STRING
        )
        for name in elements
    }


class OaiSource(ServiceSource):
    """The records of an OAI-PMH repository."""

    metadata_prefix: str = "oai_dc"
    """The metadata format. `dcrawl probe` lists a repository's."""
    set_spec: str | None = Field(None, alias="set")
    """Only the records of this set."""
    since: Bound | None = Field(None, alias="from")
    """Only records changed from this day or time on. Later passes advance it by themselves."""
    until: Bound | None = None
    """Only records changed up to this day or time."""
    fields: Annotated[dict[FieldName, XPathField], DistinctNames] = Field(default_factory=dict)
    """Columns, by XPath from `record`. If none are given: `datestamp`, `sets` and the Dublin Core elements."""

    @property
    def templated(self) -> list[Any]:
        return [self.url, self.set_spec, self.since, self.until]

    @property
    def request(self) -> Any:
        return [self.templated, self.metadata_prefix]

    @property
    def declared_fields(self) -> dict[str, Any]:
        return self.fields or _dublin_core()
