"""An extraction process. It answers calls on a socket until the crawl process goes away."""

import gc
import resource
import signal
import socket
import sys
import traceback
from contextlib import suppress
from importlib import import_module

from dcrawl.background import GC_THRESHOLDS, loading_libraries, work_in_background
from dcrawl.crawl.pool.messages import LENGTH_BYTES, Received, frame
from dcrawl.spooling.files import SpoolError

MEMORY_BYTES = 4 << 30
LARGE_ANSWER_BYTES = 4_000_000  # past which an answer waits on disk until the crawl process has room for it


def _serve(channel: socket.socket, files: socket.socket, seconds: float) -> None:
    incoming = channel.makefile("rb")
    channel.sendall(frame("ready", files))
    shared = None
    while length := int.from_bytes(incoming.read(LENGTH_BYTES)):
        function, arguments, new_shared = Received(incoming.read(length), files).load()
        shared = new_shared[0] if new_shared else shared
        # The alarm's default action ends the process, even inside C code and even if the crawl process is dead.
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            answer = frame((True, function(*arguments, shared)), files, LARGE_ANSWER_BYTES)
        except SpoolError as error:
            answer = frame((False, error), files)
        except Exception as error:
            answer = frame((False, traceback.format_exception_only(error)[-1].strip()), files)
        signal.setitimer(signal.ITIMER_REAL, 0)
        channel.sendall(answer)
        del arguments, answer  # An idle process must not keep a body's file.


def main(channel: int, files: int, seconds: float, modules: list[str]) -> None:
    # A signal to the whole process group is for the crawl process, which still needs its pages finished.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for limit, most in ((resource.RLIMIT_DATA, MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError, OSError):  # A lower limit is already in force.
            resource.setrlimit(limit, (most, most))
    gc.set_threshold(*GC_THRESHOLDS)
    work_in_background()
    with loading_libraries():
        for name in modules:
            import_module(name)
    with suppress(ConnectionError, EOFError):
        _serve(socket.socket(fileno=channel), socket.socket(fileno=files), seconds)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), sys.argv[4:])
