"""Where an output folder is: on this machine, or at an fsspec URL. Both are handled as paths."""

import errno
import hashlib
import os
import re
from pathlib import Path
from typing import cast

from dcrawl.errors import UsageError

INSTALL_CLUSTER = 'install the extra dcrawl[cluster]: in dcrawl\'s source folder, run pip install ".[cluster]"'
_SCHEME = re.compile(r"([A-Za-z][\w+.-]+)://")
_S3_SCHEMES = ("s3", "s3a")


def locate(written: str | os.PathLike[str], base: Path = Path()) -> Path:
    if not isinstance(written, str | Path):
        written = str(written) if hasattr(written, "protocol") else os.fspath(written)
    if isinstance(written, Path) or not (scheme := _SCHEME.match(written)):
        return base / Path(written).expanduser()
    name = scheme[1].lower()
    if name == "file":
        return base / written[scheme.end() :]
    try:
        import fsspec
        from upath import UPath

        fsspec.get_filesystem_class(name)
    except ValueError:
        raise UsageError(
            f'"{name}://" is no kind of storage that fsspec knows; write a path, or s3://BUCKET/PATH'
        ) from None
    except ImportError as error:
        is_ours = error.name in ("fsspec", "upath") or name in _S3_SCHEMES
        advice = INSTALL_CLUSTER if is_ours else f"fsspec says: {error}"
        raise UsageError(f"a folder at {name}:// needs more libraries; {advice}") from None
    rest = written[scheme.end() :].rstrip("/")
    if name in _S3_SCHEMES:
        from dcrawl.s3.filesystem import s3_path

        return s3_path(name, rest)
    # Other processes write there too, so no listing may be remembered.
    return cast(Path, UPath(f"{name}://{rest}", use_listings_cache=False))


def local_path(written: str) -> Path:
    if _SCHEME.match(written):
        raise UsageError(f'"{written}" is a URL, where a path on this machine is needed')
    return Path(written)


def read_at_most(path: Path, most_bytes: int) -> bytes:
    """A larger file raises OSError, as an unreadable one does."""
    with path.open("rb") as file:
        raw = file.read(most_bytes + 1)
    if len(raw) > most_bytes:
        raise OSError(errno.EFBIG, f"it is larger than {most_bytes:,} bytes")
    return raw


def read_argument(path: Path, most_bytes: int) -> bytes:
    """A file that a command was given."""
    try:
        return read_at_most(path, most_bytes)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None


def is_remote(path: object) -> bool:
    return not isinstance(path, Path)


def is_in_s3(path: object) -> bool:
    return getattr(path, "protocol", None) in _S3_SCHEMES


def cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dcrawl"


def short_name(root: Path) -> str:
    """The same for one folder however it is written."""
    return hashlib.sha256(os.fsencode(str(root.resolve()))).hexdigest()[:24]


def notes_on(path: Path) -> Path:
    """Where this user's processes keep what they tell each other about a folder. None of it is data."""
    home = cache_home() / "workspace" / short_name(path)
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    return home


def storage_fault(error: BaseException) -> str | None:
    """The cause, if the error is one of storage. s3fs lets those of its clients through."""
    if isinstance(error, OSError):
        return error.strerror or str(error) or type(error).__name__
    return str(error) if type(error).__module__.startswith(("botocore.", "aiobotocore.", "aiohttp.")) else None
