from datetime import UTC, date, datetime

import pytest

from dcrawl.enums import FieldType
from dcrawl.store.store import Store
from dcrawl.store.tables.rows import encode_row
from dcrawl.tables import Column, records_table


@pytest.mark.parametrize("padding", [0, 3_000_000])
def test_rows_of_any_size_are_published_as_they_were_given(tmp_path, padding):
    day, moment = date(1066, 10, 14), datetime(2020, 1, 2, 3, 4, 5, 678, UTC)
    values = {
        "string": "\0\n\u2028é😀" + "x" * padding,
        "int": -(2**63),
        "float": 0.1 + 0.2,
        "bool": False,
        "date": day,
    }
    values |= {"timestamp": moment, "list": ["", "2020-01-01"], "json": "{}"}
    table = records_table("s", (Column(kind, FieldType(kind), "") for kind in values))
    store = Store(tmp_path)
    store.take_up(store.state.runs.new({}, ["s"]))
    store.parts.stage([encode_row(table, values), encode_row(table, {"list": []})])
    store.db.commit()
    store.parts.start(table, store.run.id)
    store.parts.finish()
    store.close()
    assert list(store.folder.rows(table.name, list(values))) == [values, dict.fromkeys(values) | {"list": []}]
