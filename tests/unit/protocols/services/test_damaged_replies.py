import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.archives import record
from support.pages import urlset

from dcrawl.protocols import xml
from dcrawl.protocols.archives.cdx import IndexPage, read_index
from dcrawl.protocols.archives.records import ArchiveReader, BadArchive
from dcrawl.protocols.http import MalformedReply, ReplyReader
from dcrawl.protocols.path_queries import NAMESPACES
from dcrawl.protocols.services import oai
from dcrawl.protocols.services.feeds import read_feed
from dcrawl.protocols.services.replies import NotAsPromised, parse_reply
from dcrawl.protocols.sitemaps import read_sitemap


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
