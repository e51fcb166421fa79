"""Which of a job's secrets each server gets, and so which it can echo."""

from collections import defaultdict
from functools import lru_cache

from dcrawl.job.model import Job
from dcrawl.masking import TOKEN, Secrets
from dcrawl.protocols.urls import host_of


class SecretScopes:
    """A secret belongs to the origins that it was written for. Those in `contact` and the default headers go to all."""

    def __init__(self, job: Job) -> None:
        self._secrets = job.secrets
        self._everywhere = frozenset(TOKEN.findall(f"{job.contact} {job.settings.get('DEFAULT_REQUEST_HEADERS')}"))
        self._written: dict[str, set[str]] = defaultdict(set)
        self._by_server: dict[str, set[str]] = defaultdict(set)
        for source in job.sources if job.secrets else ():
            for origin, names in source.secrets_by_origin.items():
                self._written[origin] |= names
                self._by_server[_server_of(origin)] |= names
        self._only = lru_cache(maxsize=256)(job.secrets.only)

    def sent_to(self, origin: str) -> Secrets:
        """Those whose tokens give way to their values in a request."""
        return self._only(self._everywhere.union(self._written.get(origin, ())))

    def notice(self, origin: str, request: bytes) -> Secrets:
        """Those that a request has although no token stood for them, as from a cookie or a middleware of the user's.

        From now on, that origin may echo them.
        """
        if names := self._secrets.names_in(request):
            self._by_server[_server_of(origin)] |= names
        return self._only(frozenset(names))

    def echoed_by(self, origin: str) -> Secrets:
        """Those to mask in a reply, and in all that is read from it."""
        own = self._by_server.get(_server_of(origin), ())
        return self._only(self._everywhere.union(own), host_of(origin) if own else "")


def _server_of(origin: str) -> str:
    """`http` and `https` at their usual ports are taken for one server."""
    return origin.partition("://")[2]
