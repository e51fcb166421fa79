"""What an entry of the queue carries comes back from the state as it went, typed."""

import json

import pytest

from dcrawl.items import NO_DATA, DataKey, EntryData
from dcrawl.protocols.services.paging import Walk


def stored(data):
    return EntryData.from_json(json.loads(json.dumps(data.as_json())))


@pytest.mark.parametrize("position", [7, 2**70, 1.5, 2.0, True, "7", "\ud800\0é", ["a", 1], {"after": None}, None])
def test_any_cursor_comes_back_as_it_was(position):
    key = DataKey("walk", Walk)
    walk = stored(EntryData(is_free=True).having(key, Walk(position, pages=2)))[key]
    assert walk == Walk(position, pages=2) and type(walk.position) is type(position)


def test_the_engines_values_and_a_spiders_share_one_flat_object():
    level = DataKey("level", int)
    data = EntryData(is_optional=True, pages_in_run=("run", 3)).having(level, 2)
    assert data.as_json() == {"optional": True, "pages_in_run": ("run", 3), "level": 2}
    assert stored(data) == data and level in data and NO_DATA.get(level) is None
    assert data and not stored(NO_DATA)
