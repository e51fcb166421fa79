import gzip
import zlib

import brotli
import pytest

from dcrawl.protocols import compression
from dcrawl.spooling.body import Body


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("br", lambda data: brotli.compress(data, quality=4)),
        ("zstd", compression.zstd.compress),
        ("gzip, br", lambda data: brotli.compress(gzip.compress(data), quality=1)),
    ],
)
def test_every_coding_is_undone_within_a_limit_and_a_cut_is_noticed(coding, pack):
    data = b"".join(b"%d " % number for number in range(200_000))
    packed = pack(data)
    assert compression.decode_content(Body(packed), coding, len(data)) == data
    with pytest.raises(compression.TooLarge):
        compression.decode_content(Body(packed), coding, len(data) - 1)
    with pytest.raises(compression.CutStream):
        compression.decode_content(Body(packed[: len(packed) // 2]), coding, len(data))
