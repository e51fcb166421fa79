"""Turning SIGINT, SIGTERM and SIGHUP into a request to stop."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class Interruption:
    """Whether a run has been asked to stop. A signal handler may set it at any moment, so it is only a flag."""

    is_requested: bool = False


@contextmanager
def stopping_on_signals() -> Iterator[Interruption]:
    """The first signal stops a run in good order. A second Ctrl-C ends the process, which loses nothing either."""
    interruption = Interruption()

    def handle(number: int, frame: object) -> None:
        # Only Ctrl-C counts twice: `timeout` and service managers send one SIGTERM to the process and one to its group.
        if interruption.is_requested and number == signal.SIGINT and os.isatty(2):
            os.write(2, b"\x1b[?25h\n")  # Show the cursor again.
            os._exit(128 + number)
        interruption.is_requested = True

    # One that is ignored, as under nohup, stays so.
    before = {
        number: signal.signal(number, handle) for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield interruption
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
