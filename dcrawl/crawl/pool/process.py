"""An extraction process. It answers calls on a socket until the crawl process goes away."""

import gc
import pickle
import resource
import signal
import socket
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from typing import Any

from dcrawl.background import GC_THRESHOLDS, work_in_background

MEMORY_BYTES = 4 << 30
LENGTH_BYTES = 8


def frame(value: Any) -> bytes:
    data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(LENGTH_BYTES) + data


def _serve(channel: socket.socket, seconds: float) -> None:
    incoming = channel.makefile("rb")
    channel.sendall(frame("ready"))
    shared = None
    while length := int.from_bytes(incoming.read(LENGTH_BYTES)):
        function, arguments, new_shared = pickle.loads(incoming.read(length))
        shared = new_shared[0] if new_shared else shared
        # The alarm's default action ends the process, even inside C code and even if the crawl process is dead.
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            answer = frame((True, function(*arguments, shared)))
        except Exception as error:
            answer = frame((False, traceback.format_exception_only(error)[-1].strip()))
        signal.setitimer(signal.ITIMER_REAL, 0)
        channel.sendall(answer)


def main(descriptor: int, seconds: float, modules: list[str]) -> None:
    # A signal to the whole process group is for the crawl process, which still needs its pages finished.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    for limit, most in ((resource.RLIMIT_DATA, MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError, OSError):  # A lower limit is already in force.
            resource.setrlimit(limit, (most, most))
    gc.set_threshold(*GC_THRESHOLDS)
    work_in_background()
    for name in modules:
        import_module(name)
    with suppress(ConnectionError, EOFError):
        _serve(socket.socket(fileno=descriptor), seconds)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
