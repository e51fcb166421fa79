import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcrawl.protocols.services.replies import NotAsPromised, parse_reply

PLAIN = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=8)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False, width=32) | st.text()
)
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(PLAIN, inner, max_size=3))


@given(
    st.dictionaries(PLAIN, JSON, min_size=1, max_size=3), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.data()
)
def test_json_is_read_as_written_and_never_taken_for_whole_when_cut(value, encoding, data):
    text = json.dumps(value, ensure_ascii=False)
    assert parse_reply(text.encode(encoding), "").document == value
    with pytest.raises(NotAsPromised):
        parse_reply(text[: data.draw(st.integers(0, len(text) - 1))].encode(encoding), "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-32", "latin-1"])
def test_json_under_a_servers_default_charset_is_read_whether_or_not_that_is_true(encoding):
    parsed = parse_reply('{"a": "<meta charset=koi8-r>é"}'.encode(encoding), "application/json; charset=ISO-8859-1")
    assert (parsed.document, parsed.repaired) == ({"a": "<meta charset=koi8-r>é"}, False)


def test_a_stray_byte_in_json_spoils_one_character_and_is_marked():
    parsed = parse_reply('["é", "'.encode() + b'\xff"]', "application/json")
    assert (parsed.document, parsed.repaired) == (["é", "\ufffd"], True)


@pytest.mark.parametrize("depth", [201, 100_000])
@pytest.mark.parametrize("content_type", ["application/json", "application/x-ndjson"])
def test_json_that_is_nested_too_deeply_is_refused(depth, content_type):
    with pytest.raises(NotAsPromised, match="more than 200 levels"):
        parse_reply(b"[" * depth + b"]" * depth, content_type)


def test_the_limit_on_nesting_counts_lists_and_objects_and_not_what_they_hold():
    def nested(innermost):
        return b'{"[{": [0, ' * 100 + innermost + b"]}" * 100

    assert parse_reply(nested(b'"[]"'), "application/json").document
    with pytest.raises(NotAsPromised, match="more than 200 levels"):
        parse_reply(nested(b"{}"), "application/json")
