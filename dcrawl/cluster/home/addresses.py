"""Which database has a folder's state. The folder names it as the job did, so never with a password."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dcrawl.errors import StoreError
from dcrawl.job.model import Job
from dcrawl.masking import TOKEN
from dcrawl.paths import cache_home

USUAL_VARIABLE = "DCRAWL_DB"


class ClusterAddress(NamedTuple):
    """A database's."""

    written: str  # with a token for each secret
    revealed: str

    @property
    def shown(self) -> str:
        return shown(self.written)


def shown(written: str) -> str:
    return TOKEN.sub(r"${\1}", written)


def address_in(job: Job) -> ClusterAddress:
    """A job that was loaded without its secrets still gets this one."""
    assert job.cluster is not None
    written = job.cluster.database
    if (revealed := _from_environment(job.secrets.reveal(written))) is None:
        raise StoreError(f"{job.line_of('cluster')}: `database` is {shown(written)}, but that variable is not set")
    with suppress(OSError):
        _mark_of(written).parent.mkdir(parents=True, exist_ok=True)
        _mark_of(written).touch()
    return ClusterAddress(written, revealed)


def address_for(root: Path, recorded: str, job: Job | None) -> ClusterAddress:
    """The job's, or else the one that the folder has recorded.

    A folder may come from anyone, so a host that it names gets no secret until a job of this user's has named it.
    """
    if job and job.cluster:
        return address_in(job)
    is_trusted = bool(TOKEN.fullmatch(recorded)) or _mark_of(recorded).exists()
    if is_trusted and (revealed := _from_environment(recorded)):
        return ClusterAddress(recorded, revealed)
    if revealed := os.environ.get(USUAL_VARIABLE):
        return ClusterAddress(recorded, revealed)
    variable = whole[1] if (whole := TOKEN.fullmatch(recorded)) else USUAL_VARIABLE
    raise StoreError(
        f"the state of {root} is in a cluster's database ({shown(recorded)}), which this command needs; set {variable} "
        f"to its address. `dcrawl move-state {root}` then brings the state back into the folder for good"
    )


def _from_environment(written: str) -> str | None:
    if all(os.environ.get(name) for name in TOKEN.findall(written)):
        return TOKEN.sub(lambda token: os.environ[token[1]], written)
    return None


def _mark_of(written: str) -> Path:
    return cache_home() / "databases" / hashlib.sha256(written.encode()).hexdigest()[:32]
