"""A cluster's worker without its engine, for the tests and the benchmark of what it commits."""

import asyncio
from contextlib import closing

from dcrawl.cluster.batches.batch import Batch
from dcrawl.cluster.batches.state import WorkerState, WorkerWriter
from dcrawl.cluster.membership import Membership
from dcrawl.cluster.postgres import Postgres
from dcrawl.job.model import Job
from dcrawl.store.folder import Folder

SHIFT = "shift"


def open_shift(db):
    Membership(db).open_shift(SHIFT, "s", {})
    db.commit()


class BareWorker:
    """It works on the source `s`, and holds whichever hosts it is told to."""

    def __init__(self, address, schema, root, run, max_depth=None):
        source = {"name": "s", "kind": "site", "urls": ["http://127.0.0.1:9/"], "max_depth": max_depth}
        job = Job.model_validate({"name": "bare", "output": str(root), "sources": [source]})
        self.session = Postgres(address, schema)
        assert Membership(self.session).join(3600, SHIFT)
        self.state = WorkerState(Batch(self.session, lambda: None), job, job.sources[0], run.id, 1)
        self.store = WorkerWriter(Folder(root), self.state, run, None)
        self.frontier, self.reservations, self.commit = (
            self.state.queues,
            self.state.reservations,
            self.store.checkpoint,
        )

    def take(self, *hosts):
        for host in hosts:
            self.frontier.hear(host)
        self.state.take_entries()

    def reserve(self, *compared):
        """A reservation for each, after one round trip. It needs a running loop."""
        reservations = [self.reservations.reserve(each, is_second=False) for each in compared]
        self.reservations.exchange()
        return reservations

    def close(self):
        with closing(self.session):
            self.store.parts.abandon()
            self.state.dedup_index.close()


def in_loop(function, *arguments):
    async def call():
        return function(*arguments)

    return asyncio.run(call())
