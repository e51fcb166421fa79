"""A run's manifest: the hash of each file that it added and of the manifest before it, signed if there is a key."""

import hashlib
import hmac
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from dcrawl.store.files import sha256_of
from dcrawl.store.layout import Layout, json_text
from dcrawl.tables import FORMAT_VERSION

KEY_VARIABLE = "DCRAWL_LEDGER_KEY"
OWN_FILES = ("blockers.md", "diagnostics.jsonl", "report.html", "report.md", "run.json", "sources.json")


class FileRecord(NamedTuple):
    """What a run says of a file that it wrote. A WARC file has no hash until it is closed."""

    run: str
    size: int
    sha256: str | None


@dataclass(frozen=True)
class Manifest:
    """A manifest as it was read."""

    run_id: str
    sha256: str  # of its own bytes
    previous: dict[str, str | None] | None
    files: dict[str, FileRecord]
    format_version: int
    is_signed: bool
    has_right_signature: bool  # by the key that it was read with

    @classmethod
    def parse(cls, data: bytes, key: bytes | None) -> "Manifest":
        """Raises ValueError for anything else."""
        try:
            content = json.loads(data)
            run_id, stated = str(content["run_id"]), content.get("signature", "").encode(errors="replace")
            return cls(
                run_id,
                hashlib.sha256(data).hexdigest(),
                content["previous"] and dict(content["previous"]),
                {str(each["path"]): FileRecord(run_id, each["size"], str(each["sha256"])) for each in content["files"]},
                int(content["format_version"]),
                "signature" in content,
                bool(key and hmac.compare_digest(stated, signature(content, key).encode())),
            )
        except (KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
            raise ValueError(repr(error)) from None

    @property
    def previous_run(self) -> str | None:
        return str(self.previous.get("run_id")) if self.previous else None

    def follows(self, earlier: "Manifest | None") -> bool:
        return self.previous == (earlier and {"run_id": earlier.run_id, "sha256": earlier.sha256})


def signing_key() -> bytes | None:
    return os.fsencode(os.environ.get(KEY_VARIABLE, "")) or None


def signature(manifest: dict[str, Any], key: bytes) -> str:
    """HMAC-SHA256 of the manifest less its signature, as compact JSON with sorted keys."""
    content = {name: value for name, value in manifest.items() if name != "signature"}
    return hmac.new(
        key, json.dumps(content, sort_keys=True, separators=(",", ":")).encode(), hashlib.sha256
    ).hexdigest()


def write_manifest(
    folder: Layout, run_id: str, data_files: Iterable[tuple[str, int, str]], previous: str | None, key: bytes | None
) -> Manifest:
    """`data_files` are the run's WARC files and parts, with size and hash."""
    text = manifest_bytes(run_id, _listed(folder, run_id, data_files), _link_to(folder, previous), key)
    with folder.writing(folder.manifest(run_id)) as file:
        file.write(text)
    return Manifest.parse(text, key)


def lost_manifest_hashes(
    folder: Layout, run_id: str, data_files: Iterable[tuple[str, int, str]], previous: str | None, key: bytes | None
) -> set[str]:
    """Each hash that a run's manifest can have had, if it listed just these files."""
    listed, link = _listed(folder, run_id, data_files), _link_to(folder, previous)
    return {
        hashlib.sha256(manifest_bytes(run_id, listed, link, signer, version)).hexdigest()
        for version in range(1, FORMAT_VERSION + 1)
        for signer in (key, None)
    }


def manifest_bytes(
    run_id: str,
    listed: Iterable[tuple[str, int, str | None]],
    previous: dict[str, str | None] | None,
    key: bytes | None,
    version: int = FORMAT_VERSION,
) -> bytes:
    """Its data files come first, and then the run's own."""
    files = [{"path": path, "size": size, "sha256": sha256} for path, size, sha256 in listed]
    manifest = {"format_version": version, "run_id": run_id, "previous": previous, "files": files}
    return json_text(manifest | {"signature": signature(manifest, key)} if key else manifest).encode(errors="replace")


def own_files(folder: Layout, run_id: str) -> list[Path]:
    home = folder.run(run_id)
    candidates = [*(home / name for name in OWN_FILES), *(home / "screenshots").glob("[!.]*.png")]
    return sorted(path for path in candidates if path.is_file())


def _listed(folder: Layout, run_id: str, data_files: Iterable[tuple[str, int, str]]) -> list[tuple[str, int, str]]:
    own = own_files(folder, run_id)
    return [*data_files, *((folder.relative(path), path.stat().st_size, sha256_of(path)) for path in own)]


def _link_to(folder: Layout, run_id: str | None) -> dict[str, str | None] | None:
    """Someone may have deleted its manifest. That is for `verify` to report, and no reason to stop collecting."""
    if run_id is None:
        return None
    earlier = folder.manifest(run_id)
    return {"run_id": run_id, "sha256": sha256_of(earlier) if earlier.exists() else None}
