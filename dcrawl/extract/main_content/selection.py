"""Which of a page's blocks the model kept, by which to tell an edit from another choice among the same blocks."""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from dcrawl.extract.text.blocks import TextBlock


class BlockSelection(NamedTuple):
    """Hashes of blocks, in their order."""

    shown: tuple[int, ...]
    kept: tuple[int, ...]

    @classmethod
    def of(cls, blocks: Sequence[TextBlock], shown: Iterable[int], kept: Iterable[int]) -> Self:
        hashes = [_hash_of(block) for block in blocks]
        return cls(*(tuple(hashes[place] for place in places if blocks[place].text) for places in (shown, kept)))

    def has_same_content(self, other: Self) -> bool:
        """Whether both pages show all that either kept, in the same order.

        A block's chance follows the whole page, so a new teaser in a margin can tip a doubtful block in or out.
        """
        wanted = {*self.kept, *other.kept}
        if not wanted <= {*self.shown}:
            return False
        one, another = ([each for each in page.shown if each in wanted] for page in (self, other))
        return one == another


def _hash_of(block: TextBlock) -> int:
    written = " ".join([*(indent.marker for indent in block.indents), block.text]) if block.indents else block.text
    return len(written) << 32 | zlib.crc32(written.encode())
