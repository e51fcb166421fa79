"""Which hosts may be asked at a private address."""

from dcrawl.job.model import Job
from dcrawl.protocols.urls import site_of


class PrivateAddress(Exception):
    """A host that must be public has only private addresses."""

    def __init__(self, host: str, address: object) -> None:
        super().__init__(f"{host} is at the private address {address}")
        self.host = host


class AddressGuard:
    """A site that the user named may be anywhere. One that a server led to, or an agent chose, must be public."""

    def __init__(self, job: Job) -> None:
        self._allows_private = job.access.allow_private
        self._only = job.private_hosts
        self._named = set[str]().union(*(source.sites | source.archive_sites for source in job.sources))

    def name(self, host: str) -> None:
        self._named.add(site_of(host))

    def must_be_public(self, host: str) -> bool:
        if self._only is not None:
            return host not in self._only
        return not self._allows_private and site_of(host) not in self._named
