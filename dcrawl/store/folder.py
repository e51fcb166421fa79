"""The layout of an output folder, and reading what it has published."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, cast

from dcrawl.errors import StoreError, UsageError
from dcrawl.items import Row
from dcrawl.paths import cache_home, is_remote, short_name
from dcrawl.store.files import replacing
from dcrawl.tables import FIXED_TABLES, FORMAT_VERSION, records_name

EMPTY_PART = "0-empty.parquet"
_BATCH_ROWS = 512


def check_format(version: object, where: Path) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise StoreError(
            f"{where} has format_version {version}, which is newer than this dcrawl reads ({FORMAT_VERSION}); "
            "upgrade dcrawl to use it"
        )


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state = root / "state"
        self.database = self.state / "state.sqlite"
        self.staging = self.state / "staging"
        self.lock = self.state / "lock"
        self.progress = self.state / "progress.json"  # of a cluster, whose state readers cannot see
        self.is_remote = is_remote(root)
        # For what needs this machine's own disk.
        self.desk = cache_home() / "state" / short_name(root) if self.is_remote else self.state
        self.journal = self.desk / "flights"
        self.ledger_csv = root / "ledger.csv"
        self.ledger_signature = root / "ledger.csv.hmac"
        self.datapackage = root / "datapackage.json"
        self.report = root / "report.html"

    @classmethod
    def existing(cls, root: Path) -> "Folder":
        folder = cls(root)
        if not (folder.database.is_file() or folder.run_ids()):
            hint = "give the job's output folder, not the job file" if root.is_file() else "no run has written to it"
            raise UsageError(f"{root} is not a dcrawl output folder: {hint if root.exists() else 'it does not exist'}")
        folder.check_format()
        return folder

    def check_format(self) -> None:
        newest = next(filter(None, map(self.run_json, reversed(self.run_ids()))), {})
        check_format(newest.get("format_version"), self.root)

    def run(self, run_id: str) -> Path:
        return self.root / "runs" / run_id

    def run_ids(self) -> list[str]:
        return [name for name in _folders_in(self.root / "runs") if name.endswith("Z")]

    def run_json(self, run_id: str) -> dict[str, Any] | None:
        try:
            facts = json.loads((self.run(run_id) / "run.json").read_bytes())
        except (OSError, ValueError):
            return None
        return facts if isinstance(facts, dict) else None

    def manifest(self, run_id: str) -> Path:
        return self.run(run_id) / "manifest.json"

    def table_names(self) -> list[str]:
        records = map(records_name, _folders_in(self.root / "records"))
        return [*(table.name for table in FIXED_TABLES), *records]

    def parts(self, table: str, run_id: str | None = None) -> list[Path]:
        """A table's parts, oldest first: all, or those that one run added."""
        return sorted((self.root / table).glob(f"{run_id}-*.parquet" if run_id else "*.parquet"))

    def warcs(self) -> list[Path]:
        return sorted((self.root / "warc").glob("*.warc.gz"))

    def rows(self, table: str, columns: Sequence[str] | None = None, run_id: str | None = None) -> Iterator[Row]:
        return read_rows(self.parts(table, run_id), columns)

    def relative(self, path: Path) -> str:
        return "/".join(path.parts[len(self.root.parts) :])

    def inside(self, name: str) -> Path | None:
        """The file that a row or manifest names, unless the name leads out of the folder."""
        path = Path(name)
        return None if not name or path.is_absolute() or ".." in path.parts else self.root / path

    def writing(self, path: Path) -> AbstractContextManager[BinaryIO]:
        return replacing(path, self.staging)

    def write_text(self, path: Path, pieces: Iterable[str]) -> None:
        with self.writing(path) as file:
            file.writelines(piece.encode(errors="replace") for piece in pieces)

    def write_json(self, path: Path, value: object) -> None:
        self.write_text(path, [json.dumps(value, indent=1, ensure_ascii=False), "\n"])


def _folders_in(path: Path) -> list[str]:
    if is_remote(path):
        with suppress(FileNotFoundError):
            listing = cast(Any, path).fs.ls(cast(Any, path).path, detail=True)
            return sorted(PurePosixPath(each["name"]).name for each in listing if each["type"] == "directory")
        return []
    return sorted(each.name for each in path.glob("*") if each.is_dir())


def read_batches(parts: Iterable[Path], columns: Sequence[str] | None = None, rows: int = _BATCH_ROWS) -> Iterator[Any]:
    for part in parts:
        with open_part(part) as file:
            yield from file.iter_batches(rows, columns=columns, use_threads=False)


def read_rows(parts: Iterable[Path], columns: Sequence[str] | None = None) -> Iterator[Row]:
    """The rows of Parquet files, a few in memory at a time."""
    for batch in read_batches(parts, columns):
        yield from batch.to_pylist()


def rows_where(
    parts: Iterable[Path],
    judged_by: Sequence[str],
    is_wanted: Callable[[Row], bool],
    columns: Sequence[str] | None = None,
) -> Iterator[Row]:
    """The rows that a few small columns pick. The other columns are read only where there is one."""
    for part in parts:
        with open_part(part) as file:
            for group in range(file.num_row_groups):
                small = file.read_row_group(group, judged_by, use_threads=False).to_pylist()
                if picked := [number for number, row in enumerate(small) if is_wanted(row)]:
                    yield from file.read_row_group(group, columns, use_threads=False).take(picked).to_pylist()


def rows_containing(parts: Iterable[Path], column: str, text: str, columns: Sequence[str]) -> Iterator[Row]:
    import pyarrow.compute as pc

    for part in parts:
        with open_part(part) as file:
            for group in range(file.num_row_groups):
                found = pc.match_substring(file.read_row_group(group, [column], use_threads=False)[column], text)
                if pc.any(found).as_py():
                    yield from file.read_row_group(group, columns, use_threads=False).filter(found).to_pylist()


def count_rows(parts: Iterable[Path]) -> int:
    total = 0
    for part in parts:
        with open_part(part) as file:
            total += file.metadata.num_rows
    return total


@contextmanager
def open_part(part: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with (
            part.open("rb") if is_remote(part) else nullcontext(part) as source,
            pq.ParquetFile(source, pre_buffer=False) as file,
        ):
            yield file
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise StoreError(f"{part} cannot be read: {error}") from None
