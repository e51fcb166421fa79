import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dcrawl.audit.csv_lines import csv_line, inert, inert_lines

CELLS = st.none() | st.text("=+-@'\",a \t\r\n\0\x1c\x85\xa0\u200b\u3000é", max_size=4)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=2, max_size=6))
def test_a_batch_of_csv_is_its_lines(rows):
    batch = pa.record_batch([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], ["a", "b"])
    assert inert_lines(batch[1:]) == b"".join(csv_line(inert(cell or "") for cell in row) for row in rows[1:])
    canonical = (csv_line((inert(cell or "").strip() for cell in row), "\n") for row in rows[1:])
    assert inert_lines(batch[1:], "\n", stripped=True) == b"".join(canonical)
