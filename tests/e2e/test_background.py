"""Runs in the background, however they end."""

import signal
import time
from functools import partial

import pytest
from support.project import wait_until

from dcrawl.api.workspace import background
from dcrawl.api.workspace.root import Root
from dcrawl.errors import FolderHeld


def test_a_run_that_cannot_start_dies_or_is_stopped_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    refused, killed, stopped = (tmp_path / name for name in "abc")
    assert background.poll(refused) is None and not background.stop(refused)
    background.start_in_background(refused, partial(Root, refused))
    background.start_in_background(killed, partial(signal.raise_signal, signal.SIGKILL))
    background.start_in_background(stopped, partial(time.sleep, 300))
    with pytest.raises(FolderHeld):
        background.start_in_background(stopped, partial(time.sleep, 0))
    assert background.poll(stopped).state == "running" and background.stop(stopped)
    wait_until(lambda: not any(background.poll(each).is_going for each in (refused, killed, stopped)))
    assert "is not a folder" in background.poll(refused).error and "without warning" in background.poll(killed).error
    assert background.poll(stopped) == background.BackgroundRun("stopped")
