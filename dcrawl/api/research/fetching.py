"""Adding one page to a collection, as a small run that leaves the collection's own job as it stands."""

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dcrawl.api.errors import BadJob, job_errors, storage_errors
from dcrawl.api.research.fetched import FetchedPage, fetched_page
from dcrawl.api.workspace.library import output_of
from dcrawl.api.workspace.permissions import Permissions
from dcrawl.api.workspace.root import in_turn, is_collection
from dcrawl.audit.summary import Ending
from dcrawl.crawl.shared_clocks import SharedClocks
from dcrawl.errors import DcrawlError, FolderHeld, UsageError
from dcrawl.evidence.plans import plan_of
from dcrawl.job.approval import origin_of, require_approval
from dcrawl.job.job_file import JobFile
from dcrawl.job.loading import job_from, load_job, name_for
from dcrawl.job.model import Job
from dcrawl.job.sources.post import PostServers
from dcrawl.masking import TOKEN
from dcrawl.paths import is_remote
from dcrawl.protocols import urls
from dcrawl.protocols.nested import map_text
from dcrawl.protocols.post_urls import known_post
from dcrawl.store.adoption import require_key
from dcrawl.store.folder import Folder
from dcrawl.store.lock import is_locked
from dcrawl.store.state.runs import FETCH_SOURCE, Runs, is_fetch_run
from dcrawl.store.state.sqlite import snapshot

if TYPE_CHECKING:
    from dcrawl.crawl.pool.pool import Pool
    from dcrawl.crawl.run.progress import Progress
    from dcrawl.crawl.run.run import Run
    from dcrawl.crawl.wiring import Crawl

__all__ = ["FETCH_SOURCE", "FetchRequest", "FetchedPage", "Permissions", "fetch"]

_POLICY_SECONDS = 600  # for which a site's robots.txt is not read again
_PATIENCE = {"timeout": 20, "retries": 1, "max_wait": 15}  # Whoever asked is waiting.
_MOST_SECONDS = 50
_KEPT_KEYS = ("ledger_csv", "extract", "dedup", "score")


@dataclass(frozen=True)
class FetchRequest:
    """A page, and the collection to keep it in."""

    target: Path  # an output folder, which need not exist, or a job file
    url: str
    permissions: Permissions = field(default_factory=Permissions)
    end_stopped_run: bool = False  # seal the job's stopped run as it stands; its pending work is kept
    neighbours: Path | None = None  # the folder whose collections share their hosts' delays; else the one above


@storage_errors()
def fetch(request: FetchRequest) -> FetchedPage:
    """In this process, on the main thread. Its host must be public, unless the permissions name it."""
    from dcrawl.api.running import run_job
    from dcrawl.literature.posts.fetching import FetchSpider

    url, place = _address(request.url), output_of(request.target) or request.target
    neighbours = request.neighbours or (Path() if is_remote(place) else place.resolve().parent)
    clocks = SharedClocks(neighbours)

    def crawl(run: "Run", pool: "Pool", on_progress: "Callable[[Progress], None]") -> "Crawl":
        run.opened_at = time.time() - _POLICY_SECONDS
        return clocks.crawl(run, pool, on_progress)

    with in_turn(neighbours, SharedClocks.REQUESTS):
        folder, keys = _home(request.target)
        job = _job_for(url, folder, keys, request.permissions)
        _require_idle(folder, request.end_stopped_run)
        require_key(Folder(folder.root), "a fetch")
        spider = type("Fetch", (FetchSpider,), {"address": request.url, "servers": _servers_in(keys)})
        ended = run_job(job, job.sources, restart=True, spider=spider, crawl=crawl)
        clocks.take(folder)
        if ended.was_interrupted:
            raise KeyboardInterrupt
        if ended.summary.ending is Ending.BROKE_DOWN:
            raise DcrawlError(ended.summary.reason)
        return fetched_page(Folder(folder.root), url, ended.summary)


def _address(typed: str) -> str:
    """Braces are escaped, so that nothing in it is taken for a placeholder or a variable."""
    if typed.strip().startswith("at://") and (post := known_post(typed)):
        return post.url
    written = urls.with_scheme(typed.strip().removeprefix("<").removesuffix(">"))
    found = urls.resolve(written, keep_noise=True, keep_route=True)
    if found is None or TOKEN.search(found.url) or re.match(r"(?i)(?!https?:)[a-z]+:\D", typed.strip()):
        raise UsageError(f'"{typed[:200]}" is not an http or https address')
    if "@" in re.split(r"[/?#]", written.partition("://")[2])[0]:
        raise UsageError("the address holds a user name or password; dcrawl reads public pages and never logs in")
    return found.url.replace("{", "%7B").replace("}", "%7D")


def _home(target: Path) -> tuple[Folder, dict[str, Any]]:
    """The folder, and its job as a run records it. Raises NotApproved."""
    if target.is_file() or target.suffix in (".yaml", ".yml", ".json"):
        try:
            with job_errors():
                job = load_job(target, needs_secrets=False)
        except BadJob:  # It may need a variable or a list that a fetch does not, and its last run recorded enough.
            output = output_of(target)
            if output and is_collection(output) and plan_of(Folder(output)).job_file == target.resolve():
                return _home(output)
            raise
        require_approval(job)
        if is_collection(job.folder) and (plan := plan_of(Folder(job.folder))).job_file != target.resolve():
            plan.require_approval()  # Another job file is no way round it.
        return Folder(job.folder), job.as_json() | {"origin": origin_of(job)}
    if not is_collection(target):
        beside = None if is_remote(target) else Path(f"{target.resolve()}.yaml")
        if beside and (output := output_of(beside)) and output.resolve() == target.resolve():
            return _home(beside)
        return Folder(target), {"name": name_for(target.resolve().name) or "pages"}
    folder = Folder.existing(target)
    plan_of(folder).require_approval()
    return folder, _recorded_job(folder)


def _recorded_job(folder: Folder) -> dict[str, Any]:
    """That of the job's last run, with the plan and origin of any later fetch."""
    later: dict[str, Any] = {}
    with snapshot(folder) as db:
        has_job = db is not None and bool(Runs(db).sources().keys() - {FETCH_SOURCE})
        for (text,) in db.execute("SELECT job FROM runs WHERE sources != '[]' ORDER BY id DESC") if db else ():
            job: dict[str, Any] = json.loads(text)
            if not (has_job and is_fetch_run(job)):
                return job | later
            later = later or {name: job.get(name) for name in ("name", "research", "origin")}
    return {"name": name_for(folder.root.name) or "pages"} | later


def _job_for(url: str, folder: Folder, keys: dict[str, Any], permissions: Permissions) -> Job:
    """Gentler than the collection's job or as gentle, and with its way of reading pages."""
    host, manners, is_own = urls.host_of(url), keys.get("politeness") or {}, is_fetch_run(keys)
    others = [] if is_own else keys.get("sources", [])
    if any(source["name"] == FETCH_SOURCE for source in others):
        raise UsageError(f'the job of {folder.root} has a source "{FETCH_SOURCE}", which is the name that fetch uses')
    least = permissions.least_delay
    delays = {name: rule["delay"] for name, rule in manners.get("hosts", {}).items() if rule["delay"] is not None}
    politeness = {
        "delay": max(least, manners.get("delay", 0) if not is_own else 0),
        "hosts": {name: {"delay": max(least, delay)} for name, delay in delays.items()},
    }
    own_limits = [source.get("min_delay", 0) for source in others if host in json.dumps(source)]
    contact = permissions.contact or keys.get("contact")
    data: dict[str, Any] = {
        name: keys[name] for name in (*_KEPT_KEYS, "name", "research") if keys.get(name) is not None
    } | {
        "contact": None if TOKEN.search(contact or "") else contact,
        "workers": 1,
        "politeness": politeness | _PATIENCE,
        "limits": {"max_seconds": _MOST_SECONDS + 3 * least},
        "access": {"opt_outs": (keys.get("access") or {}).get("opt_outs", "record")},
        "sources": [
            {
                "name": FETCH_SOURCE,
                "kind": "site",
                "urls": [url],
                "max_depth": 0,
                "min_delay": max(own_limits, default=0),
            }
        ],
    }
    data["extract"] = data.get("extract", {}) | {"text": "auto", "content": None}  # The page may be of any site.
    literal = map_text(lambda text: re.sub(r"\$(?=\{(?:env:)?[A-Za-z_]\w*\})", "$$", text, flags=re.ASCII), data)
    job = job_from(JobFile("fetch", literal), Path(), {}, folder.root)
    job.distrust_hosts(permissions.private_hosts)
    job.carry_origin(keys.get("origin") or {"file": None, "written": None, "approval": None})
    return job


def _servers_in(keys: dict[str, Any]) -> PostServers:
    """Those of the job's first `post` source. A secret's value is not sent, so an address with one is of no use."""
    given: dict[str, str] = next(
        (source["servers"] for source in keys.get("sources", ()) if source["kind"] == "post"), {}
    )
    return PostServers().model_copy(update={name: url for name, url in given.items() if not TOKEN.search(url)})


def _require_idle(folder: Folder, end_stopped_run: bool) -> None:
    if is_locked(folder):
        raise FolderHeld(f"a run of {folder.root} is going; wait for it to end, or fetch into another collection")
    with snapshot(folder) as db:
        run = Runs(db).latest() if db else None
    if run and not run.sealed and run.sources and not is_fetch_run(run.job) and not end_stopped_run:
        raise UsageError(
            f"{folder.root} has a stopped run, which a fetch would end. Run its job to resume it, or fetch into "
            "another collection; or fetch with --end-stopped-run, which keeps its pending URLs for the next run"
        )
