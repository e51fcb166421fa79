"""Whether a folder's state is in the folder or in a cluster's database. A run puts it where its job says."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from dcrawl.errors import DcrawlError, StoreError
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.paths import INSTALL_CLUSTER
from dcrawl.store.folder import Folder
from dcrawl.store.lock import is_locked
from dcrawl.store.state.database import Database
from dcrawl.store.state.runs import FETCH_SOURCE, SNOWBALL_SOURCE
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.state_file.pointer import is_away, moved_to, read_pointer
from dcrawl.store.store import Store

if TYPE_CHECKING:
    from dcrawl.cluster.home.reaching import StateReach


def state_reach(folder: Folder, job: Job | None) -> "StateReach":
    if not find_spec("psycopg"):
        raise StoreError(
            f"the state of {folder.root} is in a cluster's database, which needs psycopg; {INSTALL_CLUSTER}"
        )
    from dcrawl.cluster.home.reaching import StateReach

    return StateReach(folder, job)


@contextmanager
def queue_in_cluster(folder: Folder) -> Iterator[Database | None]:
    """For a reader: the database that has the folder's queue, if there is anything in that, and if it answers."""
    with ExitStack() as opened:
        queue = None
        with suppress(DcrawlError), snapshot(folder) as db:
            if db and (pointer := moved_to(db.execute)) and (pointer.is_ahead or any(pointer.pending.values())):
                queue = opened.enter_context(closing(state_reach(folder, None).look_into(db)))
        yield queue


def discard_state(folder: Folder) -> None:
    """For a folder that is to be deleted: what a cluster's database has of it goes too, if that can be reached."""
    with suppress(DcrawlError), snapshot(folder) as db:
        if db and moved_to(db.execute) and not is_locked(folder):
            state_reach(folder, None).discard(db)


def reach_state(store: Store, job: Job | None) -> None:
    """Afterwards `store.db` has all of the state, wherever that lives."""
    if store.db is store.own and is_away(store.own.execute):
        store.work_on(state_reach(store.folder, job).attach(store.own) or store.own)


def place_state(store: Store, job: Job, sources: Sequence[Source], on_move: Callable[[str], None]) -> None:
    """A fetch or a snowball runs in one process whatever the job says, and leaves the state where it is."""
    reach_state(store, job)
    is_there, where = store.db is not store.own, job.shown(job.folder)
    if is_there and not job.cluster and not {source.name for source in sources} <= {FETCH_SOURCE, SNOWBALL_SOURCE}:
        on_move(f"The job has no `cluster`, so its state is moved from the cluster's database back into {where}.")
        bring_state_back(store, job)
    elif not is_there and job.cluster:
        if store.state.runs.latest():
            on_move(f"Moving the state of {where} into the cluster's database, where it stays between runs.")
        drop_leftover(store, job)
        state_reach(store.folder, job).move_in(store.own)
        reach_state(store, job)
    elif not is_there:
        with suppress(StoreError):  # The folder has all that a run needs.
            drop_leftover(store, job)


def bring_state_back(store: Store, job: Job | None) -> None:
    reach_state(store, job)
    if store.db is not store.own:
        state_reach(store.folder, job).move_out(store.own, store.db)
        store.work_on(store.own)


def drop_leftover(store: Store, job: Job | None) -> None:
    """A move that was stopped may have left a copy of the state in the database."""
    if (pointer := read_pointer(store.own.execute)) and not pointer.is_there:
        state_reach(store.folder, job).drop_leftover(store.own)
