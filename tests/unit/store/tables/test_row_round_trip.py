import io
import json
import random
from datetime import UTC, date, datetime

import pyarrow.parquet as pq
import pytest

from dcrawl.enums import FieldType
from dcrawl.store.store import Store
from dcrawl.store.tables.parquet import write_part
from dcrawl.store.tables.rows import encode_row
from dcrawl.tables import Column, records_table


@pytest.mark.parametrize(("padding", "more"), [(0, 0), (3_000_000, 0), (600_000, 400_000)])
def test_rows_of_any_size_are_published_as_they_were_given(tmp_path, padding, more):
    day, moment = date(1066, 10, 14), datetime(2020, 1, 2, 3, 4, 5, 678, UTC)
    values = {
        "string": "\0\n\u2028é😀" + "x" * padding,
        "int": -(2**63),
        "float": 0.1 + 0.2,
        "bool": False,
        "date": day,
    }
    values |= {"timestamp": moment, "list": ["", "2020-01-01", *["x"] * more], "json": "{}"}
    table = records_table("s", (Column(kind, FieldType(kind), "") for kind in values))
    store = Store(tmp_path)
    store.take_up(store.state.runs.new({}, ["s"]))
    store.parts.stage([encode_row(table, values), encode_row(table, {"list": []})])
    store.db.commit()
    store.parts.start(table, store.run.id)
    store.parts.finish()
    store.close()
    assert list(store.folder.rows(table.name, list(values))) == [values, dict.fromkeys(values) | {"list": []}]


@pytest.mark.parametrize("is_escaped", [False, True])
def test_a_long_text_is_cut_within_no_character_and_never_taken_for_other_cells(is_escaped):
    pieces = ["é" * 700, "x" * 1023, "東", "😀", "\\", "\\u0041", "\n", "\1", '"', ',"b":"', "{", ","]
    dice, names = random.Random(0), ("a", "b", "größe")
    rows = [
        {name: "".join(dice.choices(pieces, k=count)) for name in names} | {"list": dice.choices(pieces, k=9)}
        for count in (0, 1, 6000, 2)
    ]
    table = records_table(
        "s", [*(Column(name, FieldType.STRING, "") for name in names), Column("list", FieldType.LIST, "")]
    )
    lines = [json.dumps(row, ensure_ascii=is_escaped, separators=(",", ":")).encode() + b"\n" for row in rows]
    write_part(part := io.BytesIO(), table, lines)
    assert len(lines[2]) > 3_000_000 and pq.read_table(part, columns=list(rows[0])).to_pylist() == rows
