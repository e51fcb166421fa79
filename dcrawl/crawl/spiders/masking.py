"""Taking echoed secrets out of what a spider made of a reply. Its items are masked by `pipelines/mask.py`."""

from collections import Counter
from dataclasses import replace

from dcrawl.crawl.run.results import Redirect, Result, Retry, Verdict
from dcrawl.items import Block, Link, Role
from dcrawl.masking import Secrets


def masked_result(result: Result, secrets: Secrets) -> Result:
    if not secrets:
        return result
    page = result.validators
    return replace(
        result,
        verdict=_masked_verdict(result.verdict, secrets),
        links=[masked_link(link, secrets) for link in result.links],
        counts=masked_counts(result.counts, secrets),
        validators=page and page._replace(etag=page.etag and secrets.mask(page.etag)),
    )


def masked_counts(counts: Counter[str], secrets: Secrets) -> Counter[str]:
    if not secrets:
        return counts
    masked = Counter[str]()
    for name, amount in counts.items():
        masked[_masked_count(name, secrets)] += amount
    return masked


def masked_link(link: Link, secrets: Secrets) -> Link:
    """The token gives way to the value again if the link is followed to where the secret belongs."""
    if link.role is Role.CONTINUATION:  # It is made from the job, and from a cursor that was masked.
        return link
    is_keyed_by_url = link.skip or link.key.startswith(("http:", "https:"))
    key = secrets.mask(link.key) if is_keyed_by_url else link.key
    url, host = secrets.mask(link.url), secrets.mask_host(link.host)
    return link._replace(url=url.replace(link.host, host, 1), key=key.replace(link.host, host, 1), host=host)


def _masked_verdict(verdict: Verdict | None, secrets: Secrets) -> Verdict | None:
    if isinstance(verdict, Block):
        return Block(verdict.type, secrets.mask_fragments(verdict.evidence))
    if isinstance(verdict, Retry):
        return Retry(verdict.wait, verdict.cause and secrets.mask_fragments(verdict.cause))
    return Redirect(masked_link(verdict.target, secrets)) if isinstance(verdict, Redirect) else verdict


def _masked_count(name: str, secrets: Secrets) -> str:
    """A warning is counted under its text."""
    kind, colon, text = name.partition(":")
    return kind + colon + secrets.mask_fragments(text)
