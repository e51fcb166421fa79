"""Telling the job's webhook how a run went."""

import json
import urllib.request
from http.client import HTTPException
from typing import Any

from dcrawl.audit.summary import Summary
from dcrawl.job.model import Job
from dcrawl.job.settings import user_agent

_SECONDS = 10


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        """The job named one address."""


def notify(job: Job, summary: Summary) -> str | None:
    """Returns what went wrong, if anything did."""
    assert job.webhook is not None
    facts, counts = summary.as_json(), summary.counts
    message = {name: facts[name] for name in ("run_id", "outcome", "reason", "started_at", "ended_at", "counts")}
    changes = ", ".join(f"{counts[name]:,} {name}" for name in ("new", "changed", "deleted", "blocked"))
    body = json.dumps({"name": job.name, **message, "text": f"dcrawl {job.name}: {summary.outcome}; {changes}"})
    url, headers = job.secrets.reveal(job.webhook), {"Content-Type": "application/json", "User-Agent": user_agent(job)}
    try:
        if not url.startswith(("http://", "https://")):
            raise ValueError("it is not an http or https address")
        urllib.request.build_opener(_NoRedirects).open(
            urllib.request.Request(url, body.encode(), headers), timeout=_SECONDS
        ).close()
    except (OSError, ValueError, HTTPException) as error:
        return job.secrets.mask(f"the webhook was not told: {error}")
    return None
