"""What must hold of the parsers and paginators for any input. The examples are seeded."""

import gzip
import io
import json
import random
from contextlib import suppress
from datetime import UTC, date, datetime
from xml.sax.saxutils import escape

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from support.archives import record
from support.pages import urlset, words

from dcrawl.audit.csv_lines import csv_line, inert, inert_lines
from dcrawl.enums import FieldType
from dcrawl.extract.cleaning import clean_line, clean_text
from dcrawl.extract.dates import read_date
from dcrawl.extract.minhash import SHINGLE_WORDS, minhash
from dcrawl.extract.records import PathRule, read_records
from dcrawl.items import canonical_json
from dcrawl.protocols import oai, xml
from dcrawl.protocols.archives.cdx import IndexPage, read_index
from dcrawl.protocols.archives.records import ArchiveReader, BadArchive
from dcrawl.protocols.feeds import read_feed
from dcrawl.protocols.http import MalformedReply, ReplyReader
from dcrawl.protocols.paging import End, PageSeen, Paging, Walk, advance
from dcrawl.protocols.path_queries import NAMESPACES
from dcrawl.protocols.replies import NotAsPromised, parse_reply
from dcrawl.protocols.sitemaps import read_sitemap
from dcrawl.store.state.dedup_index import DedupIndex
from dcrawl.store.store import Store
from dcrawl.store.tables.parquet import write_part
from dcrawl.store.tables.rows import decode_fields, encode_row
from dcrawl.tables import Column, records_table

PLAIN = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=8)
TRICKY = st.text(st.sampled_from("ae1 \t\n\xa0\xad\u0301\u200b\u200d\u2028\ufeff\x00\x85é\ud800.,-"), max_size=12)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False, width=32) | st.text()
)
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(PLAIN, inner, max_size=3))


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


@given(
    st.dictionaries(PLAIN, JSON, min_size=1, max_size=3), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.data()
)
def test_json_is_read_as_written_and_never_taken_for_whole_when_cut(value, encoding, data):
    text = json.dumps(value, ensure_ascii=False)
    assert parse_reply(text.encode(encoding), "").document == value
    with pytest.raises(NotAsPromised):
        parse_reply(text[: data.draw(st.integers(0, len(text) - 1))].encode(encoding), "")


def harvest(titles):
    records = (
        f"<record><header><identifier>{n}</identifier></header><title>{title}</title></record>"
        for n, title in enumerate(titles)
    )
    return f'<OAI-PMH xmlns="{NAMESPACES["oai"]}"><ListRecords>{"".join(records)}<resumptionToken>next</resumptionToken></ListRecords></OAI-PMH>'.encode()


@given(
    st.lists(
        st.lists(st.sampled_from(["a", "&", "< ", "&nbsp;", "\x0b", "<b>", "&#0;", "é", "]]>"])).map("".join),
        min_size=1,
        max_size=4,
    ),
    st.data(),
)
def test_no_damage_inside_a_record_costs_another_or_the_token_and_a_cut_is_refused(titles, data):
    reply = oai.read_oai(body := harvest(titles))
    assert [each.identifier for each in reply.records] == [str(n) for n in range(len(titles))] and reply.token == "next"
    with pytest.raises(NotAsPromised):
        oai.read_oai(body[: data.draw(st.integers(0, len(body) - 1))])


@given(st.lists(PLAIN, min_size=1, max_size=5, unique=True), st.booleans(), st.data())
def test_a_cut_sitemap_gives_only_whole_addresses_and_says_that_it_is_cut(names, packed, data):
    urls = [f"http://localhost/{name}" for name in names]
    body = (gzip.compress if packed else bytes)(urlset(*map(escape, urls)).encode())
    assert read_sitemap(body).pages == urls and read_sitemap(body).problem is None
    cut = read_sitemap(body[: data.draw(st.integers(1, len(body) - 1))])
    assert cut.problem and cut.pages == urls[: len(cut.pages)]


@given(st.lists(st.binary(max_size=50), min_size=1, max_size=4), st.sampled_from(["each", "whole", "none"]))
def test_an_archives_records_come_back_from_their_positions_in_any_order(blocks, packing):
    body = b"".join(record("http://localhost/", "2020-01-01", block, "resource", packing == "each") for block in blocks)
    reader, positions = ArchiveReader(io.BytesIO(gzip.compress(body) if packing == "whole" else body)), []
    while found := reader.next_record():
        positions.append(found.position)
    for position, block in reversed(list(zip(positions, blocks, strict=True))):
        reader.seek(position)
        assert reader.next_record() and reader.block(100) == block


SAMPLES = [
    harvest(["one", "two"]),
    urlset("http://localhost/a").encode(),
    b'[["original", "timestamp"], ["http://localhost/", "2020"], [], ["key"]]',
    b'key 2020 {"url": "http://localhost/", "status": "200"}\n',
    b"<rss><channel><item><title>A</title><link>http://localhost/a</link></item></channel></rss>",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n",
    record("http://localhost/", "2020-01-01", b"abc", compress=False),
]


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 9), st.binary(max_size=3)), max_size=3))
def test_a_damaged_reply_gets_an_answer_or_a_refusal_from_every_reader(sample, edits):
    for place, length, new in edits:
        sample = sample[: place % (len(sample) + 1)] + new + sample[place % (len(sample) + 1) + length :]
    sitemap, (entries, problem), index = (
        read_sitemap(sample),
        read_feed(sample, "http://localhost/", ""),
        read_index(sample),
    )
    assert all(isinstance(url, str) for url in sitemap.pages) and (problem is None or problem.evidence)
    assert len(entries) <= 2
    assert all(each.timestamp.isdigit() for each in index.snapshots) if isinstance(index, IndexPage) else index.evidence
    for read in (oai.read_oai, ReplyReader().feed, lambda body: parse_reply(body, ""), xml.parse_xml):
        with suppress(NotAsPromised, MalformedReply, xml.CutXml):
            read(sample)
    with suppress(BadArchive):
        reader = ArchiveReader(io.BytesIO(sample))
        while reader.next_record():
            reader.block(1000)


@given(TRICKY)
def test_a_line_is_cleaned_like_any_text(text):
    assert clean_line(text) == (" ".join(clean_text(text).split()) or None)


@given(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)))  # noqa: DTZ001
def test_a_time_is_read_back_from_each_usual_form(moment):
    moment = moment.replace(microsecond=0)
    for form in ("%Y-%m-%dT%H:%M:%SZ", "%a, %d %b %Y %H:%M:%S GMT", "%B %d, %Y %H:%M:%S"):
        assert read_date(moment.strftime(form)).time == moment
    assert read_date(f"{moment:%Y-%m-%d}") == (moment.replace(hour=0, minute=0, second=0), f"{moment:%Y-%m-%d}")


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


@given(
    st.recursive(
        SCALARS | st.floats(allow_nan=False, allow_infinity=False),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    )
)
def test_data_has_one_spelling_whichever_library_writes_it(value):
    assert canonical_json(value) == json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))


def test_near_duplicates_agree_with_exact_jaccard(tmp_path):
    """Each text is followed by a copy with some words replaced, so that similarities spread from 0.5 to 1."""
    dice, store, marked, true = random.Random(1), Store(tmp_path), set(), set()
    index = DedupIndex(store.db)

    def shingles(tokens):
        return {tuple(tokens[at : at + SHINGLE_WORDS]) for at in range(len(tokens) - SHINGLE_WORDS + 1)}

    for number in range(600):
        original, rate = (
            words(number, dice.choice([100, 400, 2000])).replace(".", "").lower().split(),
            dice.uniform(0, 0.07),
        )
        copy = [f"new{place}" if dice.random() < rate else word for place, word in enumerate(original)]
        index.add(str(number), str(number), minhash(" ".join(original)))
        if found := index.find(minhash(" ".join(copy)), "copy", 0.8):
            marked.add((number, int(found[0])))
        if len(shingles(original) & shingles(copy)) >= 0.8 * len(shingles(original) | shingles(copy)):
            true.add((number, number))
    store.close()
    precision, recall = len(marked & true) / len(marked), len(marked & true) / len(true)
    print(f"precision {precision:.3f}, recall {recall:.3f}, on {len(true)} true pairs of 600")
    assert precision >= 0.95 and recall >= 0.95 and 150 < len(true) < 450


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
    store.parts.stage([encode_row(table, values), encode_row(table, {"list": []})])
    store.db.commit()
    store.parts.start(table, "run")
    store.parts.finish()
    store.close()
    assert list(store.folder.rows(table.name, list(values))) == [values, dict.fromkeys(values) | {"list": []}]


@given(st.text("aB _-¶é日本—\u0e01\u0e31²", max_size=12), st.integers(0, 3))
def test_a_texts_sketch_does_not_depend_on_how_much_of_it_is_ascii(text, dots):
    assert minhash(text + "." * dots).sample == minhash(text + "." * 1000).sample


CELLS = st.none() | st.text("=+-@'\",a \t\r\n\0\x1c\x85\xa0\u200b\u3000é", max_size=4)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=2, max_size=6))
def test_a_batch_of_csv_is_its_lines(rows):
    batch = pa.record_batch([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)], ["a", "b"])
    assert inert_lines(batch[1:]) == b"".join(csv_line(inert(cell or "") for cell in row) for row in rows[1:])
