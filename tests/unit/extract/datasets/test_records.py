import io
import json
from xml.sax.saxutils import escape

import pyarrow.parquet as pq
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.records import PathRule, read_records
from dcrawl.protocols.path_queries import NAMESPACES
from dcrawl.store.tables.parquet import write_part
from dcrawl.store.tables.rows import decode_fields, encode_row
from dcrawl.tables import Column, records_table

PLAIN = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=8)
TRICKY = st.text(st.sampled_from("ae1 \t\n\xa0\xad\u0301\u200b\u200d\u2028\ufeff\x00\x85é\ud800.,-"), max_size=12)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False, width=32) | st.text()
)
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(PLAIN, inner, max_size=3))


def assert_fit(rules, read):
    """Nothing checks these bytes on their way to Parquet."""
    table, part = records_table("s", (Column(rule.name, rule.type, "") for rule in rules)), io.BytesIO()
    values = decode_fields(table, read.values_json)
    assert json.loads(encode_row(table, values)[1]) == dict.fromkeys(values) | json.loads(read.values_json)
    write_part(part, table, [read.values_json + b"\n"])
    assert pq.ParquetFile(part).read(list(values)).to_pylist() == [values]


@given(
    st.lists(PLAIN | st.sampled_from(["1e999", "9" * 30, "true", "2020-02-30", "0001-01-01T00:00+09", " "]), max_size=2)
)
def test_an_xml_field_of_any_type_has_a_value_that_its_column_takes(texts):
    element = etree.fromstring(f"<r>{''.join(f'<a>{escape(text)}</a>' for text in texts)}</r>")
    rules = tuple(
        PathRule(f"{kind}{len(path)}", path, kind) for kind in FieldType for path in ("a", ".//a", "count(a)")
    )
    assert_fit(rules, *read_records([element], None, rules))


@given(JSON | TRICKY | st.dates().map(str) | st.datetimes(timezones=st.timezones()).map(str))
def test_a_field_of_any_type_has_a_value_that_its_column_takes(value):
    rules = tuple(PathRule(f"as_{kind}", "a.b", kind) for kind in FieldType)
    [read] = read_records([{"a": {"b": value}}], None, rules)
    assert_fit(rules, read)
    [slowly] = read_records(
        [{"a": {"b": value}}], None, tuple(PathRule(rule.name, "a | b", rule.type, item="@") for rule in rules)
    )
    assert slowly.values_json == read.values_json


TREES = st.recursive(
    st.sampled_from(["", "x", " y "]),
    lambda inner: st.builds(
        lambda tag, parts: f"<{tag}>{''.join(parts)}</{tag}>",
        st.sampled_from(["a", "b", "dc:a"]),
        st.lists(inner, max_size=3),
    ),
)


@given(st.lists(TREES, max_size=4))
def test_the_shortcuts_for_common_paths_find_what_xpath_finds(trees):
    [element] = etree.fromstring(f'<all xmlns:dc="{NAMESPACES["dc"]}"><one>{"".join(trees)}</one></all>')
    paths = (".//dc:a", "a", "a/b", "b/a/a")
    rules = [tuple(PathRule(path, form.format(path), FieldType.LIST) for path in paths) for form in ("{}", "({})")]
    assert list(read_records([element], None, rules[0])) == list(read_records([element], None, rules[1]))
