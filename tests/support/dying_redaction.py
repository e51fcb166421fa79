"""Kills `dcrawl redact` before each of its renames and commits in turn, each time on a new copy of a folder.

    python dying_redaction.py FOLDER URL SCRATCH

It then redacts again and verifies. Each step's number is printed, and leaves SCRATCH/<number> and <number>.json.
SCRATCH/half is left as a kill in the middle left it. The commands are forks of this process, to spare their start.
"""

import contextlib
import importlib
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

from dcrawl.cli.main import main
from dcrawl.store.sqlite import Sqlite

for module in ("cli.keeping", "cli.reading", "audit.verify", "crawl.run"):
    importlib.import_module(f"dcrawl.{module}")
folder, url, scratch = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])


def die_at(fatal_step):
    steps = itertools.count(1)

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*args, **kwargs):
            if next(steps) == fatal_step:
                os.kill(os.getpid(), signal.SIGKILL)
            return original(*args, **kwargs)

        setattr(owner, name, watched)

    watch(os, "replace")
    for name in ("commit", "scrub", "shrink"):
        watch(Sqlite, name)


def command(*arguments, fatal_step=None, output=os.devnull):
    if not (pid := os.fork()):
        die_at(fatal_step)
        with Path(output).open("w") as file, contextlib.redirect_stdout(file):
            status = main(list(map(str, arguments)))
        os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


for step in itertools.count(1):
    copy = shutil.copytree(folder, scratch / str(step))
    if command("redact", copy, url, "--reason=test", fatal_step=step) != -signal.SIGKILL:
        break
    if step == 8:
        shutil.copytree(copy, scratch / "half")
    assert command("redact", copy, url, "--reason=test") == 0
    command("verify", copy, "--json", output=scratch / f"{step}.json")
    print(step, flush=True)
