"""A run's manifest: the hash of each file that it added and of the manifest before it, signed if there is a key."""

import hashlib
import hmac
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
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
) -> None:
    folder.write_json(folder.manifest(run_id), _signed(_content(folder, run_id, data_files, previous), key))


def lost_manifest_hashes(
    folder: Layout, run_id: str, data_files: Iterable[tuple[str, int, str]], previous: str | None, key: bytes | None
) -> set[str]:
    """Each hash that a run's manifest can have had, if it listed just these files."""
    content = _content(folder, run_id, data_files, previous)
    return {
        hashlib.sha256(json_text(_signed(content | {"format_version": version}, signer)).encode()).hexdigest()
        for version in range(1, FORMAT_VERSION + 1)
        for signer in (key, None)
    }


def _content(
    folder: Layout, run_id: str, data_files: Iterable[tuple[str, int, str]], previous: str | None
) -> dict[str, Any]:
    """`data_files` are the run's WARC files and parts, with size and hash; its own folder's files are added here."""
    home = folder.run(run_id)
    candidates = [*(home / name for name in OWN_FILES), *(home / "screenshots").glob("[!.]*.png")]
    own = sorted(path for path in candidates if path.is_file())
    listed = [*data_files, *((folder.relative(path), path.stat().st_size, sha256_of(path)) for path in own)]
    manifest: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "run_id": run_id,
        "previous": None,
        "files": [{"path": path, "size": size, "sha256": sha256} for path, size, sha256 in listed],
    }
    if previous:
        earlier = folder.manifest(previous)
        # Someone may have deleted it. That is for `verify` to report, and no reason to stop collecting.
        manifest["previous"] = {"run_id": previous, "sha256": sha256_of(earlier) if earlier.exists() else None}
    return manifest


def _signed(manifest: dict[str, Any], key: bytes | None) -> dict[str, Any]:
    return manifest | {"signature": signature(manifest, key)} if key else manifest
