"""Which credentials a job has for a host."""

import re

from dcrawl.job.model import Job
from dcrawl.protocols.urls import host_of

_CREDENTIAL = re.compile(r"(?i)api.?key|^key$|token$|^authorization$")


def credentials_for(host: str, job: Job) -> str:
    """Their names, never their values: those of its secrets, and of parameters and headers that hold a key."""
    names = set[str]()
    for source in (source for source in job.sources if host in source.hosts):
        names.update(*(secrets for origin, secrets in source.secrets_by_origin.items() if host_of(origin) == host))
        holders = (holder for holder in source.secret_holders if isinstance(holder, dict))
        names.update(name for holder in holders for name in holder if holder[name] and _CREDENTIAL.search(name))
    return " ".join(sorted(names))
