"""A project whose `dcrawl` commands run in the test's own process, extraction included."""

import asyncio
import contextlib
import io
import logging
import os
import pickle
import subprocess
from unittest import mock

from dcrawl.cli.main import main
from dcrawl.crawl.pool.pool import ExtractionFailed, Pool

from .project import Project


def _extract_here(pool, function, *arguments, shared, room):
    """What goes to an extraction process and what comes back are copies, so they are here too."""
    future = asyncio.get_running_loop().create_future()
    try:
        future.set_result(pickle.loads(pickle.dumps(function(*pickle.loads(pickle.dumps((*arguments, shared)))))))
    except Exception as error:
        future.set_exception(ExtractionFailed(f"extraction failed: {type(error).__name__}: {error}"))
    return future


@contextlib.contextmanager
def in_this_process():
    """Let a run extract its pages here, so that it starts no process."""
    level = logging.root.level
    with (
        mock.patch.multiple(Pool, call=_extract_here, warm_up=lambda pool: None),
        mock.patch.dict(os.environ, no_proxy="*"),
    ):
        yield
    logging.root.setLevel(level)


class InProcessProject(Project):
    def call(self, program, *arguments, expect=0):
        assert program == "dcrawl"
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True), io.StringIO()
        with (
            in_this_process(),
            mock.patch.dict(os.environ, self.env, clear=True),
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            code = main(list(map(str, arguments)))
        printed = out.buffer.getvalue().decode(errors="surrogateescape")
        assert expect is None or code == expect, f"exit {code}: {printed}{err.getvalue()}"
        return subprocess.CompletedProcess(arguments, code, printed, err.getvalue())
