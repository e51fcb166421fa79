"""Uploading what has changed in the state."""

import secrets
import shutil
import struct
from pathlib import Path

from dcrawl.store.layout import Layout
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.state_file.layers import Layer, id_of, layer_path, layers_in, page_size_of, write_layer

_LEAST_LAYERED_BYTES = 1_000_000
_MOST_LOG_BYTES = 16_000_000
_LOG_HEAD_BYTES, _FRAME_HEAD_BYTES = 32, 24  # in SQLite's write-ahead log. A frame starts with its page's number.


class StateUploads:
    """A new layer takes in those that are less than twice its size, and the database too once it is half of that.

    So there are few layers, and a changed page is uploaded only a few times.
    """

    def __init__(self, folder: Layout, db: Sqlite, layers: list[Layer] | None) -> None:
        """`layers` are those of the folder, if the local copy is known to equal it."""
        self._folder, self._db, self._log = folder, db, Path(f"{db.path}-wal")
        self._id = id_of(db.path)
        self._layers = layers if self._id else None
        self._changed: set[int] = set()
        db.keep_log(self._note_changes)

    def trim_log(self) -> None:
        if self._log.stat().st_size > _MOST_LOG_BYTES:
            self._db.empty_log()

    def upload(self) -> None:
        folder, copy = self._folder, self._db.path
        self._db.execute(f"PRAGMA application_id = {1 + secrets.randbelow(2**31 - 1)}")
        self._db.empty_log()
        if self._log.stat().st_size:
            raise self._db.fail(f"{copy} cannot be uploaded while another program reads it")
        layers, self._layers = self._layers, None  # After a failure, nobody knows what the storage has.
        lies_on, pages, size = self._id, self._changed, copy.stat().st_size
        while layers and len(layers[-1].pages) < 2 * len(pages):
            pages.update((below := layers.pop()).pages)
            lies_on = below.lies_on
        if layers is None or size < max(_LEAST_LAYERED_BYTES, 2 * len(pages) * page_size_of(copy)):
            with folder.writing(folder.database) as file, copy.open("rb") as whole:
                shutil.copyfileobj(whole, file)
            layers = []
        else:
            with folder.writing(layer_path(folder, len(layers) + 1)) as file:
                layers.append(write_layer(file, copy, lies_on, pages))
        for number in sorted(number for number in layers_in(folder) if number > len(layers)):
            layer_path(folder, number).unlink()  # It may have what was redacted.
        self._id, self._layers, self._changed = id_of(copy), layers, set()

    def _note_changes(self) -> None:
        with self._log.open("rb", buffering=0) as log:
            if not (head := log.read(_LOG_HEAD_BYTES)):
                return
            [page_size] = struct.unpack_from(">I", head, 8)
            for offset in range(_LOG_HEAD_BYTES, self._log.stat().st_size, _FRAME_HEAD_BYTES + page_size):
                log.seek(offset)
                self._changed.add(int.from_bytes(log.read(4)))
