import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcrawl.protocols.http import Head, MalformedReply, ReplyReader


@given(st.lists(st.binary(min_size=1, max_size=40), max_size=5), st.booleans(), st.integers(1, 50))
def test_a_reply_is_read_the_same_however_the_network_splits_it(pieces, chunked, step):
    body = b"".join(pieces)
    framed = b"".join(b"%X\r\n%s\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\n\r\n" if chunked else body
    raw = b"HTTP/1.1 200 OK\r\n%s\r\n\r\n" % (
        b"Transfer-Encoding: chunked" if chunked else b"Content-Length: %d" % len(body)
    )
    reader = ReplyReader()
    for start in range(0, len(raw + framed), step):
        assert not reader.complete
        reader.feed((raw + framed)[start : start + step])
    assert reader.complete and not reader.surplus
    assert (reader.head.raw, bytes(reader.payload), reader.body) == (raw, framed, body)


@pytest.mark.parametrize(
    "raw",
    [
        b"HTTP/1.1 OK\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nX: " + b"x" * 300_000,
        b"HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n-1\n",
    ],
    ids=["no status", "endless head", "negative chunk"],
)
def test_what_is_not_http_is_refused(raw):
    with pytest.raises(MalformedReply):
        ReplyReader().feed(raw)


@pytest.mark.parametrize(("sent", "asked"), [(b"/caf\xe9?a=%20", "/caf%E9?a=%20"), ("/café".encode(), "/caf%C3%A9")])
def test_a_redirect_keeps_the_bytes_that_the_server_named(sent, asked):
    assert Head.parse(b"HTTP/1.1 302 Found\r\nLocation: %s\r\n\r\n" % sent).headers["location"] == asked
