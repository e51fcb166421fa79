"""The state's tables in SQLite. tests/cluster/test_state.py runs the same tests against PostgreSQL."""

import uuid
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.pages import words

from dcrawl.enums import SkipReason
from dcrawl.extract.minhash import minhash
from dcrawl.items import Link, Role
from dcrawl.store.state import write_buffer
from dcrawl.store.state.dedup_index import Indexed
from dcrawl.store.state.frontier import EntryState
from dcrawl.store.state.hosts import Clock, PolicyFiles
from dcrawl.store.state.recrawl_cache import CachedPage, RecrawlCache
from dcrawl.store.state.runs import Tally
from dcrawl.store.state.source_state import watermark_name
from dcrawl.store.state.versions import Version
from dcrawl.store.store import Store
from dcrawl.store.tables import parts
from dcrawl.store.tables.rows import encode_row
from dcrawl.tables import URLS

AWKWARD = [
    "",
    "a\0b",
    "a\0c",
    "a\1b",
    "'; DROP TABLE runs; -- ? $1 %s \\",
    "é" * 600,
    *(words(1, 2000) + end for end in "ab"),
]


@pytest.fixture
def home(tmp_path):
    with closing(Store(tmp_path / uuid.uuid4().hex)) as store:
        store.take_up(store.state.runs.new({}, ["s"]))
        store.state.runs.declare_source("s", {}, None)
        yield store


@pytest.fixture
def store(home):
    return home


def link(name, role=Role.LINK, skip=None, host="h"):
    return Link(name, name, host, role, skip)


def frontier_of(store, max_depth=None, source=1):
    return store.state.frontier(source, max_depth, is_counted=True)


def drain(frontier, links_from, host="h"):
    order = []
    while entry := frontier.peek(host):
        frontier.lease(entry)
        frontier.add(links_from(entry.key), entry)
        frontier.settle(entry)
        order.append(entry.key)
    return order


def test_a_queue_is_breadth_first_in_the_order_of_the_links(store):
    frontier, web = frontier_of(store), {"seed": "zamz", "z": "qa", "a": "b"}
    frontier.add([link("seed", Role.LISTED), link("elsewhere", host="other")])
    assert drain(frontier, lambda key: map(link, web.get(key, ""))) == ["seed", "z", "a", "m", "q", "b"]
    assert frontier.pending == 1 and frontier.pending_by_host() == {"other": 1}


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.tuples(st.integers(0, 7), st.booleans()), max_size=4), min_size=8, max_size=8), st.randoms()
)
def test_in_any_order_a_url_ends_at_the_depth_of_its_shortest_path(store, web, random):
    frontier = frontier_of(store, max_depth=3)
    frontier.begin_pass(keep_pending=False)
    frontier.add([link("0", Role.LISTED, host="0")])
    while hosts := sorted(frontier.pending_by_host()):
        entry = frontier.peek(random.choice(hosts))
        frontier.lease(entry)
        found = web[int(entry.key)]
        frontier.add([link(str(n), skip=None if ok else SkipReason.NOFOLLOW, host=str(n)) for n, ok in found], entry)
        frontier.settle(entry)
    depths = {0: 0}
    for depth in range(3):
        reached = [n for page, its in depths.items() if its == depth for n, ok in web[page] if ok]
        depths |= {n: depth + 1 for n in reached if n not in depths}
    entries = filter(None, (frontier.find(str(n)) for n in range(8)))
    assert {int(entry.key): entry.depth for entry in entries if entry.state is EntryState.DONE} == depths


def test_a_redirect_is_held_and_a_loop_is_seen(store):
    frontier = frontier_of(store)
    frontier.add([link("a", Role.LISTED)])
    hops = 0
    while frontier.redirect(entry := frontier.peek("h"), link("b" if entry.key == "a" else "a"), {}):
        hops += 1
    assert 2 <= hops < 8
    frontier.settle(entry)
    assert [len(batch) for batch in frontier.take_held()] == [1] and not list(frontier.take_held())


def test_any_text_can_be_a_key(store):
    frontier, source_state, pages = frontier_of(store), store.state.source_state(1), RecrawlCache(store.db, 1)
    frontier.add([link(text, Role.LISTED) for text in AWKWARD * 2])
    store.state.versions.save(
        {("s", "record", text): Version(n, "digest", 1, "l" if n else None, 1) for n, text in enumerate(AWKWARD)}
    )
    source_state.save_values({text: text for text in AWKWARD})
    for text in AWKWARD:
        pages.save(text, text, CachedPage(etag=text, outlinks=b"\0"), None)
    store.checkpoint()
    assert drain(frontier, lambda key: []) == AWKWARD
    assert [source_state.value(text) for text in AWKWARD] == [pages.get(text).etag for text in AWKWARD] == AWKWARD
    for _ in ("held back", "settled"):
        current = {("s", "record", text): store.state.versions.current(("s", "record", text)) for text in AWKWARD}
        assert [version.number for version in current.values()] == list(range(len(AWKWARD)))
        at_once = store.state.versions.of_records("s", [*AWKWARD, "unknown"])
        assert at_once.pop(("s", "record", "unknown")) is None and at_once and at_once.items() <= current.items()
        assert {key for key, _, _ in store.state.versions.unsighted("s", 2, "")} == set(AWKWARD[1:])
    assert not list(pages.missed())


def test_a_page_that_is_missed_is_due_ever_less_often(store):
    pages = RecrawlCache(store.db, 1)
    pages.save("k", "url", CachedPage(), "input")
    assert [number for number in range(1, 10) if list(pages.missed())] == [1, 2, 4, 8]
    pages.ask_again("k")
    assert [number for number in range(1, 10) if list(pages.missed())] == [1, 2, 4, 8]


def test_pages_that_stay_missed_are_not_written_again_and_format_1s_counts_go_on(store):
    pages = RecrawlCache(store.db, 1)
    for key in ("old", "new"):
        pages.save(key, "url", CachedPage(), None)
    store.db.execute("UPDATE recrawl_cache SET missed = 5 WHERE key = 'old'")
    due, rows = [], []
    for _ in range(4):
        due.append([key for key, _, _ in pages.missed()])
        rows.append(store.db.execute("SELECT * FROM recrawl_cache ORDER BY key").fetchall())
    assert due == [["new"], ["new"], ["old"], ["new"]] and rows[1:] == rows[:-1]


def test_a_pass_writes_only_the_watermarks_that_moved_and_can_be_rewound(store):
    state, names = store.state.source_state(1), [watermark_name("hash", str(number)) for number in range(30)]
    state.save_values(dict.fromkeys(names[:-1], 1))
    state.clear_pass()
    before = store.db.version()
    state.begin_pass(set(), carried=True)
    assert store.db.version() == before
    state.save_values({names[0]: 2})
    state.begin_pass(set(), carried=True)
    state.save_values({names[0]: 3, names[1]: 3, names[-1]: 3})
    state.rewind()
    state.clear_pass()
    state.begin_pass(set(), carried=True)
    assert list(map(state.value, names)) == [2, *[1] * 28, None]


def test_inputs_are_pending_until_they_are_had(store):
    source_state = store.state.source_state(1)
    assert source_state.add_inputs("abcde") == 5
    assert [given.label for given in source_state.pending_inputs(2)] == ["a,b", "c,d", "e"]
    source_state.repeat_input("a,b")
    source_state.add_fingerprints([1, 1, 2**62])
    assert source_state.seen([1, 2, 2**62]) == {1: 2, 2**62: 1} and source_state.seen([]) == {}
    source_state.begin_pass({"e", None}, carried=True)
    assert [given.label for given in source_state.pending_inputs(3)] == ["a,b", "e"] and source_state.seen([1]) == {}


@pytest.mark.parametrize("most_held", [3, 1000])
def test_what_was_held_back_is_there_after_a_crash_if_it_was_committed(home, monkeypatch, most_held):
    monkeypatch.setattr(write_buffer, "MOST_HELD", most_held)
    key = "s", "record", "k"
    for number in range(1, 6):
        home.checkpoint()
        home.state.versions.save({key: Version(number, "digest", 1)})
        home.state.source_state(1).add_fingerprints([7, number])
    assert home.state.versions.current(key).number == home.state.source_state(1).seen([7])[7] == 5
    home.close()  # which commits nothing
    for _ in range(2):
        with closing(Store(home.folder.root)) as store:
            assert store.state.versions.current(key).number == 4 and store.state.versions.any_of("s")
            assert store.state.source_state(1).seen([4, 5, 7]) == {4: 1, 7: 4}


def test_the_dedup_index_finds_twins_until_the_original_goes(store):
    text = words("original", 400)
    store.state.dedup_index.add("first", Indexed("first-1", minhash(text)))
    assert store.state.dedup_index.find(minhash(text), "other", 0.8)[:2] == ("first-1", "exact")
    assert store.state.dedup_index.find(minhash(text + " More."), "other", 0.8)[:2] == ("first-1", "near")
    assert store.state.dedup_index.find(minhash(text), "first", 0.8) is None
    store.state.dedup_index.remove("first")
    assert store.state.dedup_index.find(minhash(text), "other", 0.8) is None


def test_clocks_policies_and_counts_are_kept(store):
    store.state.hosts.save_clock("h", Clock(1.5, crawl_delay=2))
    store.state.hosts.assume_contact(1e9 + 0.25)
    store.state.hosts.save_policy_files("o", files := PolicyFiles(1.0, "read", b"\xff\0", None))
    for _ in range(2):
        store.tally.add("s", "pages", 2)
        store.checkpoint()
    assert (
        store.state.hosts.clock("h") == Clock(1e9 + 0.25, crawl_delay=2)
        and store.state.hosts.policy_files("o") == files
    )
    assert Tally(store.db, store.run.id).total("pages") == 4


def test_staged_rows_are_published_once(store):
    for url in "ab":
        store.parts.stage([encode_row(URLS, {"url": url})])
        store.publish_all()
    assert [row["url"] for row in store.folder.rows("urls")] == ["a", "b"]


def test_rows_that_come_while_a_part_is_written_go_into_the_next(store, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 100)
    urls = [str(number) for number in range(100)]
    for url in urls:
        store.parts.stage([encode_row(URLS, {"url": url})])
        store.publish_large()
    assert len(store.folder.parts("urls", store.run.id)) >= 5
    store.publish_all()
    assert [row["url"] for row in store.folder.rows("urls")] == urls
