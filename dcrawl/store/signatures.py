"""Signatures on what the state says of a run that has no manifest yet.

Whoever can write to a folder can edit its state. Without these, the next run would seal and sign what they put there.
"""

import hmac
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

Query = Callable[..., Iterable[Any]]  # takes SQL and its values


class Seal(NamedTuple):
    """The hashes of a run's manifest and `run.json`, by which a recovery can tell them once the manifest is lost."""

    run_id: str
    manifest: str
    facts: str


class Signatures:
    """HMAC-SHA256 of an unsealed run, each of its files, its staged rows, a pointer to a cluster, and each seal.

    Each has a subject, which names it, and the facts that must not change. Without a key, nothing is signed or doubted.
    """

    def __init__(self, query: Query, key: bytes | None = None) -> None:
        self._query = query
        self.key = key

    def sign(self, subject: str, *facts: str | bytes | None) -> None:
        if self.key:
            self._query("INSERT OR REPLACE INTO signatures VALUES (?, ?)", subject, mac_of(self.key, subject, facts))

    def holds(self, subject: str, *facts: str | bytes | None) -> bool:
        if not self.key:
            return True
        stated = self._query("SELECT CAST(signature AS BLOB) FROM signatures WHERE subject = ?", subject)
        return any(hmac.compare_digest(each or b"", mac_of(self.key, subject, facts)) for (each,) in stated)

    def sign_seal(self, seal: Seal) -> None:
        self.sign(" ".join(["seal", *seal]))

    def seals(self) -> dict[str, Seal]:
        """By run."""
        sql = "SELECT subject FROM signatures WHERE subject > 'seal ' AND subject < 'seal!'"
        subjects = [each for (each,) in self._query(sql)] if self.key else []
        return {seal.run_id: seal for seal in (Seal(*each.split()[1:]) for each in subjects if self.holds(each))}

    def withdraw(self, subjects: Iterable[str]) -> None:
        for subject in subjects if self.key else ():
            self._query("DELETE FROM signatures WHERE subject = ?", subject)


def run_subject(run_id: str) -> str:
    return f"run {run_id}"


def file_subject(path: str) -> str:
    return f"file {path}"


def chunk_subject(chunk_id: int) -> str:
    return f"staged {chunk_id}"


def mac_of(key: bytes, subject: str, facts: tuple[str | bytes | None, ...]) -> bytes:
    mac = hmac.new(key, b"dcrawl state\0", "sha256")
    for fact in (subject, *facts):
        data = fact if isinstance(fact, bytes) else (fact or "").encode()
        mac.update(b"%d:" % len(data))
        mac.update(data)
    return mac.digest()
