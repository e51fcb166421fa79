"""Which credentials a job has for a host."""

import re

from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source

_CREDENTIAL = re.compile(r"(?i)api.?key|^key$|token$|^authorization$")


def credentials_for(host: str, job: Job) -> str:
    """Their names, never their values: those of its secrets, and of parameters and headers that hold a key."""
    names = set[str]()
    for source in (source for source in job.sources if host in source.hosts):
        names |= source.secrets_by_host.get(host, frozenset()) | _key_names(source)
    return " ".join(sorted(names))


def sends_key(source: Source) -> bool:
    """Whether its requests have a key or a token."""
    return bool(getattr(source, "auth", None) or _key_names(source))


def _key_names(source: Source) -> set[str]:
    holders = (holder for holder in source.secret_holders if isinstance(holder, dict))
    return {name for holder in holders for name in holder if holder[name] and _CREDENTIAL.search(name)}
