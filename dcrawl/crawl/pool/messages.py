"""What the crawl process and an extraction process send each other: pickles, and beside them the files of bodies."""

import copyreg
import io
import pickle
import socket
from functools import partial
from typing import Any

from dcrawl.spooling.body import Body, Extent
from dcrawl.spooling.files import SpoolError, SpoolFile

LENGTH_BYTES = 8


def frame(value: Any, files: socket.socket) -> bytes:
    """The message. A body that is in a file is not copied: its descriptor goes ahead on `files`."""
    buffer, sent = io.BytesIO(), list[int]()

    def reduce(body: Body) -> tuple[Any, ...]:
        if (extent := body.extent) is None:
            return body.__reduce__()
        sent.append(extent.file.descriptor)
        return _next_body, (extent.start, extent.size)

    pickler = pickle.Pickler(buffer, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {**copyreg.dispatch_table, Body: reduce}
    buffer.write(bytes(LENGTH_BYTES))
    pickler.dump(value)
    length = buffer.tell() - LENGTH_BYTES
    buffer.seek(0)
    buffer.write(length.to_bytes(LENGTH_BYTES))
    for descriptor in sent:
        socket.send_fds(files, [b"."], [descriptor])
    return buffer.getvalue()


def unframe(data: bytes, files: socket.socket) -> Any:
    """`data` is what follows the length."""
    return _Unpickler(data, files).load()


def _next_body(start: int, size: int) -> Body:
    raise TypeError("only `unframe` can read this message")


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, files: socket.socket) -> None:
        super().__init__(io.BytesIO(data))
        self._files = files

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _next_body.__name__):
            return partial(_received_body, self._files)
        return super().find_class(module, name)


def _received_body(files: socket.socket, start: int, size: int) -> Body:
    if not (descriptors := socket.recv_fds(files, 1, 1)[1]):
        raise SpoolError("cannot pass a large body between processes; raise the limit on open files (ulimit -n)")
    return Body.at(Extent(SpoolFile(descriptors[0]), start, size))
