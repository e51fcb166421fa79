"""Asking which texts a long list has, in eight bytes for each."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise


class HashedSet:
    """It keeps only hashes, so among a million members about one stranger in 10**13 passes for one."""

    def __init__(self, members: Iterable[object]) -> None:
        self._hashes = array("q", sorted(map(hash, members)))

    def __contains__(self, member: object) -> bool:
        place = bisect_left(self._hashes, hashed := hash(member))
        return place < len(self._hashes) and self._hashes[place] == hashed

    def repeated_hashes(self) -> set[int]:
        return {one for one, other in pairwise(self._hashes) if one == other}


def distinct(values: Sequence[str]) -> Iterator[str]:
    """The first of each, exactly. Only those that share a hash are remembered."""
    repeated, met = HashedSet(values).repeated_hashes(), set[str]()
    for value in values:
        if value not in met:
            yield value
            if hash(value) in repeated:
                met.add(value)
