from hypothesis import given
from hypothesis import strategies as st

from dcrawl.protocols.services.paging import End, PageSeen, Paging, Walk, advance


def walk_through(kind, sizes, total, serve=lambda pages: pages):
    """Walk a listing whose pages have these sizes. Returns the end, and the keys that came."""
    numbers = iter(range(sum(sizes)))
    pages = serve([[next(numbers) for _ in range(size)] for size in sizes])
    walk, seen = Walk(0 if kind in ("page", "offset") else None), []
    for number in range(len(pages) + 20):
        keys = pages[number] if number < len(pages) else []
        assert walk.position == {"page": number, "offset": len(seen)}.get(kind, number or None)
        pointer = number + 1 if number + 1 < len(pages) else None
        page = PageSeen(pointer, None, total, len(keys), len({*keys} - {*seen}), str(keys))
        seen += keys
        if isinstance(walk := advance(Paging(kind), walk, page), End):
            return walk, seen
    raise AssertionError("the walk does not end")


KINDS = st.sampled_from(["page", "offset", "cursor", "next_url", "link_header"])
SIZES = st.lists(st.integers(1, 5), min_size=1, max_size=8)


@given(KINDS, SIZES, st.booleans())
def test_a_sound_listing_is_read_to_its_end(kind, sizes, states_total):
    end, keys = walk_through(kind, sizes, sum(sizes) if states_total else None)
    assert end.block is None and keys == list(range(sum(sizes)))


@given(KINDS, SIZES, st.data())
def test_a_listing_that_withholds_or_repeats_pages_is_whole_only_if_all_records_came(kind, sizes, data):
    def mangled(pages):
        return data.draw(st.lists(st.sampled_from([*pages, []]), max_size=12))

    end, keys = walk_through(kind, sizes, sum(sizes), mangled)
    assert end.block is not None or set(keys) == set(range(sum(sizes)))
