"""Where a collection stands, what became of a URL, whether it verifies, and what changed. None of these writes."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Required, TypedDict, cast

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder, unsealed_decisions, unsealed_run
from dcrawl.api.placement import queue_in_cluster
from dcrawl.audit import status as statuses
from dcrawl.audit import why as fates
from dcrawl.audit.changes import Difference
from dcrawl.audit.ledger import anchor
from dcrawl.audit.status import LiveProgress, Status
from dcrawl.audit.verifying import verify as verifying
from dcrawl.audit.verifying.verify import Verification
from dcrawl.errors import UsageError
from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.store.layout import WARC_FOLDER
from dcrawl.store.manifests import signing_key
from dcrawl.store.state.runs import is_fetch_run
from dcrawl.tables import BLOCKERS

__all__ = [
    "Diff",
    "Difference",
    "LiveProgress",
    "Status",
    "UrlFate",
    "Verification",
    "anchor",
    "diff",
    "latest_blockers",
    "status",
    "verify",
    "why",
]


# A URL's latest row of `urls`, with what explains it. A keyword among its keys forces this form.
UrlFate = TypedDict(
    "UrlFate",
    {
        "url": Required[str],
        "outcome": Required[str],  # as in `urls`, or `pending` or `unknown`
        "reason": Required[str | None],
        "history": Required[list[Row]],
        "meaning": str,
        "source": str,
        "pass": int,
        "depth": int,
        "found_on": str | None,
        "attempts": int | None,
        "status": int | None,
        "warc_file": str | None,
        "warc_offset": int | None,
        "redirect_to": str | None,
        "blocker": Row | None,
        "document": Row | None,
        "target": "UrlFate",  # that of where it redirects
    },
    total=False,
)


@dataclass(frozen=True)
class Diff:
    """What some runs found new, changed or gone."""

    run_ids: list[str]
    changes: Iterator[Difference]  # found as they are read, since they may be more than memory holds
    unsealed_run: str | None  # some of whose rows may be missing


@storage_errors()
def status(root: Path) -> Status:
    return statuses.status(existing_folder(root))


@storage_errors()
def latest_blockers(root: Path, count: int) -> list[Row]:
    """The newest first, each with its `url`, `type`, `evidence` and `advice`."""
    rows = existing_folder(root).rows(BLOCKERS.name, ("url", "type", "evidence", "advice"))
    return list(deque(rows, count))[::-1]


@storage_errors()
def why(root: Path, url: str, *, most: int | None = None) -> UrlFate:
    """`url` may have any spelling that leads to the page. With `most`, its history has only the last so many rows."""
    with queue_in_cluster(folder := existing_folder(root)) as queue:
        return cast(UrlFate, fates.why(folder, url, most, queue))


@storage_errors()
def verify(root: Path, since: str | None = None) -> Verification:
    """Signatures are checked if the environment has the key.

    With `since`, only the chain and what was written from the first run whose id starts so.
    """
    result = verifying.verify(folder := existing_folder(root), signing_key(), since)
    result.not_checked += filter(None, [unsealed_decisions(folder)])
    return result


@storage_errors()
def diff(root: Path, since: str | None = None) -> Diff:
    """Of the last run that collected, or of all after the run whose id starts with `since`."""
    folder = existing_folder(root)
    every_id = folder.sound_inventory().run_ids
    if since is None:
        run_ids = _last_to_collect(folder, every_id)
    elif named := [each for each in every_id if each.startswith(since)]:
        run_ids = [run_id for run_id, _ in _collections(folder, (each for each in every_id if each > named[-1]))]
    else:
        last = [run_id for run_id, _ in islice(_collections(folder, reversed(every_id)), 5)]
        raise UsageError(f'{folder.root} has no run "{since}"; its last are {", ".join(reversed(last))}')
    folder.require_runs(*run_ids)
    folder.require_files(WARC_FOLDER)  # Some changes show only in the pages themselves.
    return Diff(run_ids, _changes(folder, run_ids), unsealed_run(folder))


def _collections(folder: Folder, run_ids: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Those that collected, each with whether it was a fetch."""
    runs = ((run_id, folder.run_json(run_id) or {}) for run_id in run_ids)
    return ((run_id, is_fetch_run(run.get("job"))) for run_id, run in runs if run.get("sources") != {})


def _last_to_collect(folder: Folder, run_ids: list[str]) -> list[str]:
    """A fetch counts only where no job has run."""
    fetches = []
    for run_id, is_fetch in _collections(folder, reversed(run_ids)):
        if not is_fetch:
            return [run_id]
        fetches.append(run_id)
    return fetches[:1]


def _changes(folder: Folder, run_ids: list[str]) -> Iterator[Difference]:
    from dcrawl.audit.page_changes import all_differences  # It loads the parsers of HTML.

    with storage_errors():
        yield from all_differences(folder, run_ids)
