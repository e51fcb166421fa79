"""A run's manifest: the hash of each file that it added and of the manifest before it, signed if there is a key."""

import hashlib
import hmac
import json
import os
from collections.abc import Iterable
from typing import Any

from dcrawl.store.files import sha256_of
from dcrawl.store.folder import Folder
from dcrawl.tables import FORMAT_VERSION

KEY_VARIABLE = "DCRAWL_LEDGER_KEY"


def signing_key() -> bytes | None:
    return os.fsencode(os.environ.get(KEY_VARIABLE, "")) or None


def signature(manifest: dict[str, Any], key: bytes) -> str:
    """HMAC-SHA256 of the manifest less its signature, as compact JSON with sorted keys."""
    content = {name: value for name, value in manifest.items() if name != "signature"}
    return hmac.new(
        key, json.dumps(content, sort_keys=True, separators=(",", ":")).encode(), hashlib.sha256
    ).hexdigest()


def needs_another_key(manifest: dict[str, Any]) -> bool:
    """Whether it is signed, and not with the key that is set. A seal without that key would fail `verify` for good."""
    return "signature" in manifest and manifest["signature"] != signature(manifest, signing_key() or b"")


def write_manifest(
    folder: Folder, run_id: str, data_files: Iterable[tuple[str, int, str]], previous: str | None
) -> None:
    """`data_files` are the run's WARC files and parts, with size and hash; its own folder's files are added here."""
    own = sorted(path for path in folder.run(run_id).rglob("*") if path.is_file() and not path.name.startswith("."))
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
    if key := signing_key():
        manifest["signature"] = signature(manifest, key)
    folder.write_json(folder.manifest(run_id), manifest)
