"""A unit of work: one request and all that follows from it, gathered here and then committed whole."""

from contextvars import ContextVar

from dcrawl.crawl.run.changes import Changes
from dcrawl.crawl.run.results import Reply, Result, Retry, Verdict
from dcrawl.items import Block
from dcrawl.masking import NO_SECRETS, Secrets
from dcrawl.store.state.frontier import Entry


class Unit:
    """Records what each step returned, and says what that comes to."""

    def __init__(self, entry: Entry, opt_outs: list[str], changes: Changes) -> None:
        self.entry = entry
        self.opt_outs = opt_outs  # those that the site's policy files state for the URL
        self.changes = changes
        self.result = Result()
        self.is_downloaded = False  # One of dcrawl's transports has answered.
        self.is_finished = False
        self._reply: Reply | None = None
        self._download_verdict: Verdict | None = None
        self._failure: Block | None = None

    @property
    def reply(self) -> Reply | None:
        return self.result.reply or self._reply

    @property
    def secrets(self) -> Secrets:
        """Those that its reply may echo."""
        return self._reply.secrets if self._reply else NO_SECRETS

    @property
    def verdict(self) -> Verdict | None:
        """That of the last step which had one. But work that is to be done again is not blamed for an error."""
        verdicts = (self._failure, self.changes.skip, self.result.verdict, self._download_verdict)
        retries = (verdict for verdict in verdicts if isinstance(verdict, Retry))
        return next(retries, None) or next(filter(None, verdicts), None)

    def record_download(self, reply: Reply | None, verdict: Verdict | None) -> None:
        """There is no reply if no request was sent."""
        self._reply, self._download_verdict, self.is_downloaded = reply, verdict, True

    def record_result(self, result: Result) -> None:
        self.result, changes = result, self.changes
        changes.listing, changes.minhashes = result.listing, result.minhashes
        changes.secrets = self.secrets

    def give_up(self, verdict: Verdict | None) -> None:
        """The spider has failed, perhaps between two batches. Nothing that it made of the reply is kept."""
        self.result = Result(verdict)
        self.changes.discard()

    def record_failure(self, block: Block) -> None:
        """An error in a callback, a pipeline or another component."""
        self._failure = Block(block.type, self.secrets.mask_fragments(block.evidence))

    def finish(self) -> None:
        self.is_finished, self.result = True, Result()
        self.changes.unlock()


# Set as a request leaves the scheduler, so that its callback, items and errors all inherit it.
CURRENT: ContextVar[Unit | None] = ContextVar("dcrawl_unit", default=None)


def running_unit() -> Unit | None:
    unit = CURRENT.get()
    return None if unit is None or unit.is_finished else unit


def current_unit() -> Unit:
    unit = running_unit()
    if unit is None:
        raise RuntimeError("dcrawl can store an item only if a request's callback yielded it")
    return unit


def current_changes() -> Changes:
    """Those of the unit whose item is in the pipelines."""
    unit = CURRENT.get()
    return (current_unit() if unit is None or unit.is_finished else unit).changes
