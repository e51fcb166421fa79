"""What each format changed that the declarations do not show."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FormatChange:
    """From the state of the format before."""

    tables: dict[str, str]  # the new name of each that was renamed
    columns: dict[tuple[str, str], str]  # likewise, by the table's new name and the column's old one
    statements: tuple[str, ...]  # SQL that mends rows, run once the state has the present tables


CHANGES = {
    2: FormatChange(
        tables={
            "turns": "source_runs",
            "landmarks": "fingerprints",
            "notes": "source_state",
            "wanted": "pending_inputs",
            "pages": "recrawl_cache",
            "bodies": "revisit_index",
            "originals": "dedup_index",
            "backlog": "write_buffer",
        },
        columns={("recrawl_cache", "leads"): "outlinks", ("fingerprints", "mark"): "fingerprint"},
        statements=(
            "UPDATE write_buffer SET table_name = 'fingerprints' WHERE table_name = 'landmarks'",
            "UPDATE write_buffer SET rows = (SELECT CAST(json_group_array(json_insert(value, '$[#]', NULL)) AS BLOB) "
            "FROM json_each(CAST(rows AS TEXT))) WHERE table_name = 'versions'",  # for the column `extraction`
        ),
    ),
}


def changes_since(version: int) -> list[FormatChange]:
    return [change for number, change in sorted(CHANGES.items()) if number > version]


def present_names(version: int, table: str, columns: list[str]) -> tuple[str, list[str]]:
    """What a table of that format, and its columns, are called now."""
    for change in changes_since(version):
        table = change.tables.get(table, table)
        columns = [change.columns.get((table, column), column) for column in columns]
    return table, columns
