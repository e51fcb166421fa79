"""What tables are called in SQL, where names share one space and ignore case."""

from collections.abc import Iterable

from dcrawl.tables import records_name

_RECORDS = records_name("")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class SqlNames:
    """A source's records go by its name, or by `records_NAME` where that is taken."""

    def __init__(self, tables: Iterable[str]) -> None:
        self._taken: set[str] = set()
        self._names = {table: self._take(table.removeprefix(_RECORDS), "records_{}") for table in tables}

    def __getitem__(self, table: str) -> str:
        return self._names[table]

    def for_pages_of(self, source: str) -> str | None:
        """None for a source with records, which have its name."""
        return None if records_name(source) in self._names else self._take(source, "documents_{}")

    def for_history_of(self, name: str) -> str:
        return self.for_derived(f"{name}_history")

    def for_derived(self, name: str) -> str:
        return self._take(name, "{}_")

    def _take(self, name: str, otherwise: str) -> str:
        while name.lower() in self._taken:
            name = otherwise.format(name)
        self._taken.add(name.lower())
        return name
