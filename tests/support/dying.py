"""Runs `dcrawl` and kills it with SIGKILL at a chosen step of making things durable.

    python dying.py LOG STEP ARGUMENT...

A step is the moment before a sync, rename, truncation, removal or commit, or the middle of a write to the WARC. Each
is logged as its phase, its act, the lines of code that led to it, and how often those have done so. The process dies
at the first step whose line in the log matches the pattern STEP. Parts, WARC files and backlogs are made tiny, so
that a short crawl publishes, rotates and settles.
"""

import os
import signal
import sys
import traceback
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

from dcrawl.cli.main import main
from dcrawl.store import backlog, parts, sqlite, warc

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
log, fatal_step, *arguments = sys.argv[1:]
seen = Counter()


def step(act, last_act=lambda: None):
    frames = [frame for frame in traceback.extract_stack() if "/dcrawl/" in frame.filename]
    start = max((number for number, frame in enumerate(frames) if frame.name in PHASES), default=None)
    if start is None:
        return
    place = f"{PHASES[frames[start].name]} {act} {'/'.join(str(frame.lineno) for frame in frames[start:])}"
    seen[place] += 1
    with Path(log).open("a") as file:
        print(place, seen[place], file=file)
    if fnmatch(f"{place} {seen[place]}", fatal_step):
        last_act()
        os.kill(os.getpid(), signal.SIGKILL)


def watch(owner, name):
    original = getattr(owner, name)

    def watched(*args, **kwargs):
        step(name)
        return original(*args, **kwargs)

    setattr(owner, name, watched)


def torn_write(self, data, write=warc.WarcWriter._write):
    step("write" if self._synced else "early-write", lambda: write(self, data[: len(data) // 2]))
    write(self, data)


for function in ("fsync", "replace", "truncate", "ftruncate", "unlink"):
    watch(os, function)
watch(sqlite.Sqlite, "commit")
warc.WarcWriter._write = torn_write
for module, name, tiny in ((parts, "PART_BYTES", 12_000), (warc, "ROTATE_BYTES", 6000), (backlog, "MOST_HELD", 10)):
    assert getattr(module, name) > tiny
    setattr(module, name, tiny)
parts.Parts.is_part_due = lambda self: self.is_writing  # so that the steps do not depend on a thread's speed
sys.exit(main(arguments))
