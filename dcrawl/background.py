"""Work beside the crawl's own thread, which everything else waits for."""

import gc
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

GC_THRESHOLDS = (20_000, 10, 10)  # By default, a reply's records set the garbage collector off dozens of times.
_T = TypeVar("_T")
_R = TypeVar("_R")


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Spare the garbage collector two searches of all that imports make, which stays for good."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # That has moved it all to the oldest generation.
        if was_enabled:
            gc.enable()


def work_in_background() -> None:
    """Keep this thread from pushing another off its core whenever it wakes. Its share of the machine stays the same."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def ahead(function: Callable[[_T], _R], inputs: Iterable[_T], threads: int) -> Iterator[_R]:
    """Each result in order, while so many threads work on the next. That suits Arrow, which frees the interpreter."""
    with ThreadPoolExecutor(threads) as pool:
        begun: deque[Future[_R]] = deque()
        for each in inputs:
            begun.append(pool.submit(function, each))
            if len(begun) > threads:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
