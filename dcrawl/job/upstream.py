"""Joining a source to the earlier one that its `each.source` names."""

from collections.abc import Mapping

from dcrawl.job.each import Each
from dcrawl.job.sources.base import Source, check_field_name
from dcrawl.protocols.templates import placeholders
from dcrawl.protocols.urls import key_of
from dcrawl.tables import Table


def join_upstream(source: Source, earlier: Mapping[str, Source]) -> tuple[str, str] | None:
    """Give it its carried columns. Returns the key of `each` and the mistake, if that cannot be done."""
    each = source.each
    if each is None or each.source is None:
        return None
    if each.source not in earlier:
        choices = f"; choose from {', '.join(earlier)}" if earlier else ""
        return "source", f'"{each.source}" is not an earlier source{choices}'
    parent = earlier[each.source]
    if each.field and not any(each.field in table.types for table in parent.tables):
        return "field", _no_column(parent, each.field)
    if each.carry:
        table = each.table_among(parent.tables)
        if mistake := _carry_mistake(source, each, parent, table):
            return "carry", mistake
        each.take_types(table)
    return None


def input_identity(source: Source, value: str) -> str:
    """What the spellings of one input share. Where it stands for one page, that is the page's key."""
    templates = source.url_templates
    is_page = source.kind in ("site", "feed") and len(templates) == 1
    if is_page and {name for name, _ in placeholders(templates)} == {"value"}:
        return key_of(source.address(templates[0], {"value": value}))
    return value


def _carry_mistake(source: Source, each: Each, parent: Source, table: Table) -> str | None:
    if source.columns is None:
        return f'the source "{source.name}" has `each.carry`, but no `fields`, so no records to carry columns into'
    if each.batch > 1 and (source.kind != "api" or not source.shape["key"] or getattr(source, "incremental", None)):
        return "`carry` with `batch` needs an api source whose `key` is the value asked for, and no `incremental`"
    taken = {column.name.lower() for column in source.columns}
    for name, theirs in each.carried.items():
        if theirs not in table.types:
            if any(theirs in other.types for other in parent.tables):
                return f'"{theirs}" is no column of {table.name}, which gives the inputs'
            return _no_column(parent, theirs)
        rename = f"give it another name, as in `carry: {{{parent.name}_{theirs}: {theirs}}}`"
        if name.lower() in taken:
            return f'the source "{source.name}" already has a column "{name}"; {rename}'
        try:
            check_field_name(name)
        except ValueError as error:
            return f'the carried column "{name}" {str(error).partition(";")[0]}; {rename}'
        taken.add(name.lower())
    return None


def _no_column(parent: Source, name: str) -> str:
    own = ", ".join(["key", *(column.name for column in parent.columns or ())])
    return f'the source "{parent.name}" has no column "{name}"; declare it in `fields`, or choose from {own}'
