"""What the crawl process and an extraction process send each other: pickles, and beside them the files of bodies."""

import copyreg
import io
import pickle
import socket
from typing import Any

from dcrawl.spooling.body import Body, Extent
from dcrawl.spooling.files import SpoolError, SpoolFile

LENGTH_BYTES = 8


def frame(value: Any, files: socket.socket, most_bytes: int | None = None) -> bytes:
    """The message. A body that is in a file is not copied: its descriptor goes ahead on `files`.

    A pickle of more than `most_bytes` goes as such a body too.
    """
    buffer, extents = io.BytesIO(), list[Extent]()

    def reduce(body: Body) -> tuple[Any, ...]:
        if (extent := body.extent) is None:
            return body.__reduce__()
        extents.append(extent)
        return _sent_body, (len(extents) - 1,)

    pickler = pickle.Pickler(buffer, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {**copyreg.dispatch_table, Body: reduce}
    pickler.dump(value)
    pickled: bytes | None = buffer.getvalue()
    if most_bytes is not None and buffer.tell() > most_bytes:
        (file := SpoolFile()).append(buffer.getvalue())
        extents.append(Extent(file, 0, buffer.tell()))
        pickled = None
    message = pickle.dumps((pickled, [(each.start, each.size) for each in extents]), pickle.HIGHEST_PROTOCOL)
    for each in extents:
        socket.send_fds(files, [b"."], [each.file.descriptor])
    return len(message).to_bytes(LENGTH_BYTES) + message


class Received:
    """A message whose files have been taken, so that its value can be loaded at any later time."""

    def __init__(self, data: bytes, files: socket.socket) -> None:
        """`data` is what follows the length."""
        pickled, spans = pickle.loads(data)
        descriptors = [socket.recv_fds(files, 1, 1)[1] for _ in spans]
        spooled = [SpoolFile(each) for taken in descriptors for each in taken]
        if len(spooled) < len(spans):
            raise SpoolError("cannot pass a large body between processes; raise the limit on open files (ulimit -n)")
        self._bodies = [Body.at(Extent(file, *span)) for file, span in zip(spooled, spans, strict=True)]
        self.is_large = pickled is None
        self._pickled = self._bodies.pop() if self.is_large else Body(pickled)

    def load(self) -> Any:
        return _Unpickler(self._pickled, self._bodies).load()


def _sent_body(number: int) -> Body:
    raise TypeError("only `Received` can read this message")


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: Body, bodies: list[Body]) -> None:
        super().__init__(pickled.open())
        self._bodies = bodies

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _sent_body.__name__):
            return self._bodies.__getitem__
        return super().find_class(module, name)
