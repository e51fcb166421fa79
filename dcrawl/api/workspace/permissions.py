"""What the user lets an agent do beyond reading the public web at the usual pace."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import ip_network

from dcrawl.errors import UsageError
from dcrawl.protocols.addresses import PrivateHosts
from dcrawl.protocols.urls import resolve

USUAL_DELAY = 1.0
# What dcrawl itself reads. A run uses them, but its job cannot name them.
_OWN_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|TMPDIR|TZ|LANG|LC_\w+|XDG_\w+|LD_LIBRARY_PATH|PYTHON\w+|SSL_CERT_(FILE|DIR)|TESSDATA_PREFIX"
    r"|PLAYWRIGHT_BROWSERS_PATH|DCRAWL_(CHROMIUM|LEDGER_KEY)|(?i:(https?|all|no)_proxy)"
)


@dataclass(frozen=True)
class Permissions:
    """They are given when a server starts, and no tool can change them."""

    private_hosts: PrivateHosts = field(default_factory=PrivateHosts)
    variables: frozenset[str] = frozenset()  # of the environment, which a job may name
    delay: float | None = None  # least seconds between requests to a host, in place of the usual
    contact: str | None = None

    @classmethod
    def given(
        cls,
        private: Iterable[str] = (),
        variables: Iterable[str] = (),
        delay: float | None = None,
        contact: str | None = None,
    ) -> "Permissions":
        """From a command's options. Raises UsageError."""
        for name in (names := frozenset(variables)):
            if name not in os.environ:
                raise UsageError(f'--allow-env takes the name of a variable that is set, and "{name[:40]}" is not')
        if delay is not None and not 0 <= delay <= 3600:
            raise UsageError("--delay must be from 0 to 3600 seconds")
        if contact and (len(contact) > 200 or "${" in contact):
            raise UsageError("--contact must be an address or URL of at most 200 characters")
        return cls(_private_hosts(private), names, delay, contact)

    @property
    def least_delay(self) -> float:
        return USUAL_DELAY if self.delay is None else self.delay

    def job_variables(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name in self.variables}

    def environment(self) -> dict[str, str]:
        """For a run's process, and so for its browser."""
        return {
            name: value for name, value in os.environ.items() if _OWN_VARIABLES.fullmatch(name)
        } | self.job_variables()


def _private_hosts(typed: Iterable[str]) -> PrivateHosts:
    names, networks = set(), []
    for each in typed:
        try:
            networks.append(ip_network(each.strip().strip("[]"), strict=False))
        except ValueError:
            found = resolve(f"http://{each.strip()}/") if re.fullmatch(r"[\w.-]+", each.strip()) else None
            if found is None:
                raise UsageError(
                    f"--allow-private takes a host such as localhost or 127.0.0.1, or a range such as 10.1.0.0/16, "
                    f'with no scheme or port; not "{each[:100]}"'
                ) from None
            names.add(found.host)
    return PrivateHosts(frozenset(names), tuple(networks))
