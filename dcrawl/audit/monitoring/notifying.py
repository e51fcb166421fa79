"""Sending a job's notifications through Apprise. One that fails is made up for by the next run."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from dcrawl.audit.monitoring.messages import Notification, RunFacts, run_message
from dcrawl.job.model import Job
from dcrawl.job.notify import Event, Recipient, service_at
from dcrawl.store.folder import Folder
from dcrawl.store.state.outbox import Outbox

_SECONDS = 30


def notify_of_run(job: Job, folder: Folder, run: RunFacts) -> Iterator[str]:
    """Yields what went wrong, for each recipient that was not reached."""

    @cache
    def message_since(earlier: tuple[str, ...], *, with_changes: bool) -> Notification:
        return run_message(folder, [*filter(None, map(folder.run_json, earlier)), run], with_changes=with_changes)

    for number, recipient in enumerate(job.notify):
        outbox, earlier = Outbox(folder, number), tuple[str, ...]()
        with suppress(Exception):  # The storage may be what failed, which is all the more reason to tell.
            earlier = tuple(run_id for run_id in outbox.runs() if run_id != run["run_id"])
        if problem := _send(job, recipient, message_since(earlier, with_changes=Event.CHANGE in recipient.on)):
            yield f"notification {number + 1} was not sent: {problem}; the next run's will cover this one"
        else:
            with suppress(Exception):  # At worst it is told again.
                outbox.remove([*earlier, run["run_id"]])


def notify(job: Job, message: Notification) -> Iterator[str]:
    for number, recipient in enumerate(job.notify):
        if problem := _send(job, recipient, message):
            yield f"notification {number + 1} was not sent: {problem}"


def _send(job: Job, recipient: Recipient, message: Notification) -> str | None:
    import apprise

    if message.events.isdisjoint(recipient.on):
        return None
    kinds = {Event.FAILED: "failure", Event.ALERT: "warning", Event.PARTIAL: "warning"}
    kind = next((name for event, name in kinds.items() if event in message.events), "info")
    service, mask = service_at(job.secrets.reveal(recipient.url)), job.secrets.mask_fragments
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # It would log the path, which is often the key.
    result = apprise.Apprise(service).notify(mask(message.body), message.title, kind, "text", timeout=_SECONDS)
    if result:
        return None
    said = " ".join(dict.fromkeys(entry.message for entry in result.logs())) or "it gave no reason"
    return mask(f"{service.service_name}: {said[:300].rstrip('.')}")
