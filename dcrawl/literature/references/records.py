"""A row of a table of records as a reference."""

import json

from dcrawl.items import Row
from dcrawl.literature.references.reference import Reference
from dcrawl.literature.references.services import service_reference


def record_reference(row: Row) -> Reference:
    return service_reference(row, json.loads(row["data"] or "null"))
