"""Telling the job's webhook how a run went."""

import base64
import json
import urllib.error
import urllib.request
from http.client import HTTPException, InvalidURL
from urllib.parse import unquote_to_bytes, urlsplit

from dcrawl.audit.summary import Summary
from dcrawl.crawl.posting import post
from dcrawl.job.model import Job
from dcrawl.job.settings import user_agent
from dcrawl.protocols.urls import resolve

_SECONDS = 10
_FACTS = ("run_id", "outcome", "reason", "started_at", "ended_at", "counts", "alerts")


def call_webhook(job: Job, summary: Summary) -> str | None:
    """Returns what went wrong, if anything did."""
    try:
        post(_request(job, summary), _SECONDS).close()
    except (ValueError, InvalidURL):  # Their messages quote parts of the address, which masking would not know.
        return "the webhook was not told: it is not a usable http or https address"
    except (OSError, HTTPException) as error:
        cause = error.reason if type(error) is urllib.error.URLError else error
        return job.secrets.mask(f"the webhook was not told: {cause}")
    return None


def _request(job: Job, summary: Summary) -> urllib.request.Request:
    facts, counts = summary.as_json(), summary.counts
    changes = ", ".join(f"{counts[name]:,} {name}" for name in ("new", "changed", "deleted", "blocked"))
    text = f"dcrawl {job.name}: {summary.outcome}; {changes}"
    text += "".join(f"\nAlert in {alert.source}: {alert.message}" for alert in summary.alerts)
    body = json.dumps({"name": job.name, **{name: facts[name] for name in _FACTS}, "text": text})
    headers = {"Content-Type": "application/json", "User-Agent": job.secrets.reveal(user_agent(job))}
    address = job.secrets.reveal(job.webhook or "")
    if (target := resolve(address, keep_noise=True)) is None:
        raise ValueError(address)
    if (parts := urlsplit(address)).username:
        credentials = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
    return urllib.request.Request(target.url, body.encode(), headers)
