"""`datapackage.json`: a Frictionless description of every table."""

import re
from collections.abc import Iterable
from typing import Any

from dcrawl.enums import FieldType
from dcrawl.store.folder import Folder
from dcrawl.tables import FORMAT_VERSION, Table

_TYPES = {
    FieldType.STRING: "string",
    FieldType.INT: "integer",
    FieldType.FLOAT: "number",
    FieldType.BOOL: "boolean",
    FieldType.DATE: "date",
    FieldType.TIMESTAMP: "datetime",
    FieldType.LIST: "array",
    FieldType.JSON: "string",
    FieldType.URL: "string",
}


def datapackage(folder: Folder, name: str, tables: Iterable[Table]) -> dict[str, Any]:
    return {
        "name": slug(name),
        "title": name,
        "format_version": FORMAT_VERSION,
        "resources": [resource(table, folder.part_names(table.name)) for table in tables],
    }


def resource(table: Table, path: str | list[str]) -> dict[str, Any]:
    fields = [{"name": c.name, "type": _TYPES[c.type], "description": c.description} for c in table.columns]
    about = {"name": slug(table.name), "description": table.description, "path": path}
    return about | {"format": "parquet", "mediatype": "application/vnd.apache.parquet", "schema": {"fields": fields}}


def slug(name: str) -> str:
    """Frictionless names are lower-case ASCII; other letters are spelled in hex, so that names stay distinct."""
    return re.sub(r"[^a-z0-9._-]", lambda match: "-" if match[0] == "/" else f"{ord(match[0]):x}", name.lower())
