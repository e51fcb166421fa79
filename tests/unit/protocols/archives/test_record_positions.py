import gzip
import io

from hypothesis import given
from hypothesis import strategies as st
from support.archives import record

from dcrawl.protocols.archives.records import ArchiveReader


@given(st.lists(st.binary(max_size=50), min_size=1, max_size=4), st.sampled_from(["each", "whole", "none"]))
def test_an_archives_records_come_back_from_their_positions_in_any_order(blocks, packing):
    body = b"".join(record("http://localhost/", "2020-01-01", block, "resource", packing == "each") for block in blocks)
    reader, positions = ArchiveReader(io.BytesIO(gzip.compress(body) if packing == "whole" else body)), []
    while found := reader.next_record():
        positions.append(found.position)
    for position, block in reversed(list(zip(positions, blocks, strict=True))):
        reader.seek(position)
        assert reader.next_record() and reader.block(100) == block
