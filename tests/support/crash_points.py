"""Runs `dcrawl` and kills it with SIGKILL at a chosen step of making things durable.

A step is the moment before a sync, rename, truncation, removal or commit, or the middle of a write to the WARC. Each
is logged as its phase, its act, the lines of code that led to it, and how often those have done so. Parts, WARC files
and write buffers are made tiny, so that a short crawl publishes, rotates and settles.
"""

import os
import signal
import sys
import traceback
from collections import Counter
from fnmatch import fnmatch
from functools import partial
from itertools import count

from dcrawl.store.state import sqlite, write_buffer
from dcrawl.store.tables import parts
from dcrawl.store.warc import writing as warc
from support import fork_server

PHASES = {
    "_lock_and_recover": "recovery",
    "recover": "recovery",
    "seal": "sealing",
    "write_outputs": "reporting",
    "publish": "publishing",
    "publish_large": "publishing",
    "_write_draft": "publishing",
    "checkpoint": "checkpoint",
    "append": "archiving",
}
TINY = (parts, "PART_BYTES", 12_000), (warc, "ROTATE_BYTES", 6000), (write_buffer, "MOST_HELD", 10)


def until(project, step, *arguments):
    """Run a command until a step, such as `checkpoint commit * 2`. Returns its exit status and the steps it reached."""
    log = project.folder / "steps"
    log.unlink(missing_ok=True)
    done = fork_server.run(["dcrawl", *arguments], project.folder, project.env, 120, partial(_die_at, step, log))
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, log.read_text().splitlines()


def _die_at(fatal_step, log):
    seen = Counter()

    def step(act, last_act=lambda: None):
        stack = [(frame.f_code, line) for frame, line in traceback.walk_stack(sys._getframe())][::-1]
        frames = [(code.co_name, line) for code, line in stack if "/dcrawl/" in code.co_filename]
        start = max((number for number, (name, _) in enumerate(frames) if name in PHASES), default=None)
        if start is None:
            return
        place = f"{PHASES[frames[start][0]]} {act} {'/'.join(str(line) for _, line in frames[start:])}"
        seen[place] += 1
        with log.open("a") as file:
            print(place, seen[place], file=file)
        if fnmatch(f"{place} {seen[place]}", fatal_step):
            last_act()
            os.kill(os.getpid(), signal.SIGKILL)

    def torn_write(self, data, write=warc.WarcWriter._write):
        step("write" if self._synced else "early-write", lambda: write(self, data[: len(data) // 2]))
        write(self, data)

    for function in ("fsync", "replace", "truncate", "ftruncate", "unlink"):
        _watch(os, function, step)
    _watch(sqlite.Sqlite, "commit", step)
    warc.WarcWriter._write = torn_write
    for module, name, tiny in TINY:
        assert getattr(module, name) > tiny
        setattr(module, name, tiny)
    parts.Parts.is_part_due = lambda self: self.is_writing  # so that the steps do not depend on a thread's speed


def dies_at_change(number, project, *arguments, ends_with=0):
    """Kill a command before its so-manyth rename or commit, in any phase. Returns False if it has fewer."""
    done = fork_server.run(["dcrawl", *arguments], project.folder, project.env, 120, partial(die_at_change, number))
    assert done.returncode in (ends_with, -signal.SIGKILL), done.stderr
    return done.returncode != ends_with


def die_at_change(number):
    changes = count(1)

    def step(act):
        if next(changes) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    _watch(os, "replace", step)
    for name in ("commit", "scrub", "shrink"):
        _watch(sqlite.Sqlite, name, step)


def _watch(owner, name, step):
    original = getattr(owner, name)

    def watched(*args, **kwargs):
        step(name)
        return original(*args, **kwargs)

    setattr(owner, name, watched)
