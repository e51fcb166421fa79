"""Decisions that are on disk but not yet sealed, so that a keystroke costs neither a run nor the folder's lock."""

import fcntl
import hmac
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import BinaryIO

from dcrawl.errors import StoreError, UsageError
from dcrawl.literature.screening.votes import Ruling, Stage, Via, Vote
from dcrawl.store.files import sync
from dcrawl.store.folder import Folder
from dcrawl.store.signatures import mac_of


class VoteJournal:
    """A line for each. With a key it is signed, or the next seal would vouch for what a stranger had put there."""

    def __init__(self, folder: Folder) -> None:
        self._path, self._key = folder.unsealed_decisions, folder.key

    def read(self) -> list[Vote]:
        """Oldest first. A line that a kill cut short was never confirmed, and is left out."""
        try:
            lines = self._path.read_bytes().split(b"\n")[:-1]
        except FileNotFoundError:
            return []
        return [self._vote(line, number) for number, line in enumerate(lines, 1)]

    def append(self, votes: Sequence[Vote]) -> None:
        texts = [json.dumps(asdict(vote)).encode() for vote in votes]
        with self._held() as file:
            whole = (content := file.read())[: content.rfind(b"\n") + 1]
            file.truncate(len(whole))
            file.writelines(b"%b %b\n" % (self._signature(text), text) for text in texts)
            file.flush()
            os.fsync(file.fileno())
        if not whole:
            sync(self._path.parent)

    @contextmanager
    def at_rest(self) -> Iterator[list[Vote]]:
        """Nothing is added or sealed by others meanwhile."""
        if not self._path.exists():
            yield []
            return
        with self._held():
            yield self.read()

    @contextmanager
    def sealing(self) -> Iterator[list[Vote]]:
        """It is emptied if the block ends without an error."""
        with self.at_rest() as votes:
            yield votes
            if votes:
                os.truncate(self._path, 0)

    @contextmanager
    def _held(self) -> Iterator[BinaryIO]:
        with self._path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            yield file

    def _signature(self, text: bytes) -> bytes:
        return mac_of(self._key, "decision", (text,)).hex().encode() if self._key else b"-"

    def _vote(self, line: bytes, number: int) -> Vote:
        signature, _, text = line.partition(b" ")
        try:
            if self._key and not hmac.compare_digest(signature, self._signature(text)):
                raise ValueError("is not signed with this key")
            said = json.loads(text)
            typed = {"stage": Stage(said["stage"]), "ruling": Ruling(said["ruling"]), "via": Via(said["via"])}
            return Vote(**said | typed | {"members": tuple(said["members"])})
        except (ValueError, LookupError, TypeError, UsageError) as error:
            cause = error if type(error) is ValueError and self._key else "is damaged"
            raise StoreError(
                f"line {number} of {self._path} {cause}; remove that line, and make its decision again"
            ) from None
