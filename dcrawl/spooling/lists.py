"""Lists of any length."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar, overload

from dcrawl.spooling.body import Body

BATCH = 1000
_T = TypeVar("_T")


def in_batches(values: Iterable[_T], size: int = BATCH) -> Iterator[list[_T]]:
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


class SpooledList(Sequence[_T]):
    """It holds its last batch as objects, and the others pickled. So a change to an item that it gave may not last."""

    __slots__ = ("_ends", "_last", "_packed")

    def __init__(self, values: Iterable[_T] = ()) -> None:
        self._packed, self._ends, self._last = Body(), [0], list[_T]()
        for batch in in_batches(values):
            if self._last:
                self._packed.write(pickle.dumps(self._last, pickle.HIGHEST_PROTOCOL))
                self._ends.append(len(self._packed))
            self._last = batch

    def __len__(self) -> int:
        return (len(self._ends) - 1) * BATCH + len(self._last)

    def __iter__(self) -> Iterator[_T]:
        return chain.from_iterable(map(self._batch, range(len(self._ends))))

    @overload
    def __getitem__(self, place: int) -> _T: ...
    @overload
    def __getitem__(self, place: slice) -> "SpooledList[_T]": ...
    def __getitem__(self, place: int | slice) -> "_T | SpooledList[_T]":
        if isinstance(place, slice):
            return SpooledList(islice(self, *place.indices(len(self))))
        number, within = divmod(range(len(self))[place], BATCH)
        return self._batch(number)[within]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SpooledList | list):
            return NotImplemented
        return len(self) == len(other) and all(own == theirs for own, theirs in zip(self, other, strict=True))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._packed, self._ends, self._last

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._packed, self._ends, self._last = state

    def _batch(self, number: int) -> list[_T]:
        if number == len(self._ends) - 1:
            return self._last
        batch: list[_T] = pickle.loads(self._packed.read(self._ends[number], self._ends[number + 1]))
        return batch
