"""The state in object storage, where nothing can be changed in place: a whole database, and layers of changed pages.

`state.sqlite.1` lies on `state.sqlite`, `.2` on `.1`, and so on. Each upload gives the database a new `application_id`,
and a layer names the one that it lies on, so a layer that was left from an earlier upload is never applied.
"""

import gzip
import struct
from array import array
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from isal.igzip import IGzipFile

from dcrawl.errors import RECOVER, StoreError
from dcrawl.protocols.compression import InflateError
from dcrawl.store import files
from dcrawl.store.layout import Layout

_HEAD = struct.Struct(">4I")  # the id below, the size of a page, the database's pages, and this layer's
_PAGE_NUMBER = struct.Struct(">I")
_PAGE_SIZE_AT, _ID_AT = 16, 68  # in SQLite's header
_MOST_TRIES = 20
_packed: type[gzip.GzipFile] = IGzipFile


@dataclass(frozen=True)
class Layer:
    """The pages that one file has."""

    lies_on: int
    pages: "array[int]"


def layer_path(folder: Layout, number: int) -> Path:
    return folder.state / f"{folder.database.name}.{number}"


def layers_in(folder: Layout) -> dict[int, files.FileStat]:
    """By number, with the database itself as 0."""
    name = folder.database.name
    entries = ((own.removeprefix(f"{name}."), entry) for own, entry in files.entries_in(folder.state).items())
    return {0 if own == name else int(own): entry for own, entry in entries if own == name or own.isdecimal()}


def id_of(database: Path) -> int:
    """0 for one that was never uploaded, or that has been changed since without an upload."""
    with database.open("rb") as file:
        return _number_at(file, _ID_AT, 4)


def page_size_of(database: Path) -> int:
    with database.open("rb") as file:
        return _number_at(file, _PAGE_SIZE_AT, 2)


def write_layer(file: BinaryIO, database: Path, lies_on: int, pages: Collection[int]) -> Layer:
    size = page_size_of(database)
    count = database.stat().st_size // size
    layer = Layer(lies_on, array("I", sorted(page for page in pages if page <= count)))
    with database.open("rb") as source, _packed(fileobj=file, mode="wb") as packed:
        packed.write(_HEAD.pack(lies_on, size, count, len(layer.pages)))
        for page in layer.pages:
            source.seek((page - 1) * size)
            packed.write(_PAGE_NUMBER.pack(page) + source.read(size))
    return layer


def assemble(folder: Layout, target: Path) -> list[Layer]:
    """Make a database of the folder's, with its layers applied. A run may be uploading meanwhile."""
    bottom, base = None, target.with_name(f"{target.name}.base")
    fetched: list[Path] = []
    try:
        for _ in range(_MOST_TRIES):
            listed = layers_in(folder)
            if 0 not in listed:
                raise FileNotFoundError(folder.database)
            if listed[0] != bottom:
                _fetch(folder.database, base)
                bottom, listed = listed[0], layers_in(folder)
            numbers = range(1, next(number for number in range(1, len(listed) + 2) if number not in listed))
            fetched += (copies := [target.with_name(f"{target.name}.layer{number}") for number in numbers])
            is_whole = all(_fetch(layer_path(folder, number), copy) for number, copy in enumerate(copies, 1))
            # A later layer changes nothing in those before it.
            now = layers_in(folder)
            if is_whole and now.get(0) == bottom and all(now.get(number) == listed[number] for number in numbers):
                base.replace(target)
                return _apply_all(folder, copies, target)
    finally:
        for path in (base, *fetched):
            path.unlink(missing_ok=True)
    raise StoreError(f"{folder.database} changes faster than it can be read; try again when the run has ended")


def flatten(folder: Layout) -> None:
    """Make one file of the state in a folder that was copied from object storage to a disk."""
    numbers = layers_in(folder).keys()
    if 0 in numbers and len(numbers) > 1:
        assemble(folder, whole := folder.staging / folder.database.name)
        files.sync(whole)
        files.move_into_place(whole, folder.database)
    for number in numbers - {0}:
        layer_path(folder, number).unlink()


def _fetch(path: Path, copy: Path) -> bool:
    try:
        files.copy(path, copy)
    except FileNotFoundError:
        return False
    return True


def _apply_all(folder: Layout, copies: list[Path], database: Path) -> list[Layer]:
    layers: list[Layer] = []
    for number, copy in enumerate(copies, 1):
        try:
            layer = _apply(copy, database)
        except (EOFError, gzip.BadGzipFile, InflateError, struct.error):
            raise StoreError(f"{layer_path(folder, number)} is damaged; {RECOVER}") from None
        if layer is None:
            break
        layers.append(layer)
    return layers


def _apply(layer: Path, database: Path) -> Layer | None:
    with _packed(layer, "rb") as packed:
        while packed.read(1 << 20):  # Its checksum comes last, and nothing in it can be believed before that.
            pass
    with _packed(layer, "rb") as packed:
        lies_on, size, count, own = _HEAD.unpack(packed.read(_HEAD.size))
        if lies_on != id_of(database):
            return None
        pages = array("I")
        with database.open("r+b") as file:
            for _ in range(own):
                pages.extend(_PAGE_NUMBER.unpack(packed.read(_PAGE_NUMBER.size)))
                file.seek((pages[-1] - 1) * size)
                file.write(packed.read(size))
            file.truncate(count * size)
    return Layer(lies_on, pages)


def _number_at(file: BinaryIO, offset: int, length: int) -> int:
    file.seek(offset)
    return int.from_bytes(file.read(length))
