"""Which of a job's secrets each server gets, and so which it can echo."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from dcrawl.job.job_file import Location
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.headers import SourceWithHeaders
from dcrawl.masking import TOKEN, Secrets
from dcrawl.protocols.urls import host_of, site_of

DEFAULT_HEADERS = "DEFAULT_REQUEST_HEADERS"
ACCESS_TOKEN = "oauth_access_token"
# For the newest token and earlier ones. In a request each stands for the newest, so a stored link outlives its token.
_TOKEN_NAMES = (ACCESS_TOKEN, *(f"{ACCESS_TOKEN}_{age}" for age in (1, 2, 3)))


class SecretScopes:
    """A secret belongs to the origins that it was written for. Those in `contact` go to all."""

    def __init__(self, job: Job) -> None:
        self._secrets = job.secrets
        self._everywhere = frozenset(TOKEN.findall(job.contact or ""))
        in_defaults = frozenset(TOKEN.findall(str(default_credentials(job))))
        self._written: dict[str, set[str]] = defaultdict(set)
        self._by_server: dict[str, set[str]] = defaultdict(set)
        for source in job.sources if job.secrets else ():
            for origin, names in source.secrets_by_origin.items():
                self._written[origin] |= names | in_defaults
                self._by_server[_server_of(origin)] |= names | in_defaults
        self._only = lru_cache(maxsize=256)(job.secrets.only)
        self._tokens: list[str] = []  # the newest first
        self._issued_for: dict[str, Secrets] = {}  # by origin, all that it gets once there is a token
        self._echoed_with_tokens: dict[str, Secrets] = {}

    def issue(self, origins: Iterable[str], token: str, credentials: Secrets) -> None:
        """These origins get an access token from now on. They may echo it, earlier ones, and what was given for it."""
        self._tokens = list(dict.fromkeys([token, *self._tokens]))[: len(_TOKEN_NAMES)]
        newest, every = dict.fromkeys(_TOKEN_NAMES, token), dict(zip(_TOKEN_NAMES, self._tokens, strict=False))
        for origin in origins:
            self._issued_for[origin] = self.sent_to(origin) | Secrets(newest)
            self._echoed_with_tokens[_server_of(origin)] = self.echoed_by(origin) | credentials | Secrets(every)

    def sent_to(self, origin: str) -> Secrets:
        """Those whose tokens give way to their values in a request."""
        return self._issued_for.get(origin) or self._only(self._everywhere.union(self._written.get(origin, ())))

    def notice(self, origin: str, request: bytes) -> Secrets:
        """Those that a request has although no token stood for them, as from a cookie or a middleware of the user's.

        From now on, that origin may echo them.
        """
        if names := self._secrets.names_in(request):
            server = _server_of(origin)
            if server in self._echoed_with_tokens and not names <= self._by_server[server]:
                self._echoed_with_tokens[server] |= self._secrets.only(names)
            self._by_server[server] |= names
        return self._only(frozenset(names))

    def echoed_by(self, origin: str) -> Secrets:
        """Those to mask in a reply, and in all that is read from it."""
        if with_tokens := self._echoed_with_tokens.get(_server_of(origin)):
            return with_tokens
        own = self._by_server.get(_server_of(origin), ())
        return self._only(self._everywhere.union(own), host_of(origin) if own else "")


def named_origins(job: Job) -> frozenset[str]:
    return frozenset(origin for source in job.sources for origin in source.secrets_by_origin)


def header_origins(job: Job, source: Source) -> Mapping[str, frozenset[str]]:
    """Where a source's headers go, with the secrets written for each. Detail pages that name none take their list's."""
    if source.secrets_by_origin or not (source.each and source.each.source):
        return source.secrets_by_origin
    parent = next(job.sources[index] for index, each in job.table_sources if each.name == source.each.source)
    return header_origins(job, parent)


def default_credentials(job: Job) -> dict[str, str]:
    """The default headers that are not for every server. They go only to the origins that the job names."""
    headers = job.settings.get(DEFAULT_HEADERS)
    if isinstance(headers, str):  # Scrapy also takes a map as JSON.
        with suppress(ValueError):
            headers = json.loads(headers)
    return {
        name: str(value)
        for name, value in (headers.items() if isinstance(headers, dict) else ())
        if value is not None and (name.lower() in ("authorization", "cookie") or TOKEN.search(str(value)))
    }


def misplaced_secrets(job: Job) -> Iterator[tuple[Location, str]]:
    """Those that would go to a server, or into a cookie, that they were not written for."""
    in_defaults = [name for name, value in default_credentials(job).items() if TOKEN.search(value)]
    if in_defaults and len(servers := sorted({site_of(_server_of(origin)) for origin in named_origins(job)})) > 1:
        yield (
            ("settings", DEFAULT_HEADERS),
            f"the secret in the default header {in_defaults[0]} would go to both {servers[0]} and {servers[1]}; "
            "move it to the `headers` of the source that needs it",
        )
    for index, source in enumerate(job.sources):
        if isinstance(source, SourceWithHeaders) and (source.headers or source.cookies):
            yield from _misplaced_in(job, source, ("sources", index))


def _misplaced_in(job: Job, source: SourceWithHeaders, place: Location) -> Iterator[tuple[Location, str]]:
    for name, value in source.cookies.items():
        if ";" in job.secrets.reveal(value):
            yield (*place, "cookies", name), f'the secret in the cookie "{name}" may not have a `;`'
    origins, own = header_origins(job, source), set(TOKEN.findall(str(source.secret_holders)))
    place = (*place, "headers" if source.headers else "cookies")
    advice = "write the host in `urls`, as in https://example.org/item/{{value}}"
    if source.each and source.each.source and not origins:
        yield place, f"the source names no origin to send this to; {advice}"
    elif other := next((origin for origin, written in origins.items() if not own <= written), None):
        yield place, f"the source names no origin for its secret; give it also to the source of {other}, or {advice}"


def _server_of(origin: str) -> str:
    """`http` and `https` at their usual ports are taken for one server."""
    return origin.partition("://")[2]
