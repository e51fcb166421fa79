"""A row of a table of records as a reference."""

import json

from dcrawl.items import Row
from dcrawl.literature.imports.formats import FORMATS
from dcrawl.literature.references.reference import Reference
from dcrawl.literature.references.services import service_reference
from dcrawl.protocols.file_urls import is_file_url


def record_reference(row: Row) -> Reference:
    """An imported entry is read again, since its columns do not say which part of a name is the family's."""
    data = json.loads(row["data"] or "null")
    is_imported = is_file_url(row["fetched_from"]) and isinstance(data, dict) and data.get("format") in FORMATS
    return FORMATS[data["format"]].reference_of(data["fields"]) if is_imported else service_reference(row, data)
