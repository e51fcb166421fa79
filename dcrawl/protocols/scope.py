"""Which links a site source follows."""

import re
from dataclasses import dataclass

from dcrawl.enums import SkipReason
from dcrawl.items import Link, Role
from dcrawl.masking import NO_SECRETS, Secrets, in_url
from dcrawl.protocols.urls import MAX_LENGTH, MAX_REQUEST_LENGTH, Url, resolve, site_of

# These name an action or carry their own content: they are not addresses of anything to collect.
_NOT_AN_ADDRESS = re.compile(r"(?:javascript|mailto|tel|sms|callto|data|blob|about):", re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_SITEMAP, _NEVER_REFUSED = Role.SITEMAP, (Role.LISTED, Role.SITEMAP)


@dataclass(frozen=True)
class Scope:
    """The sites and URL patterns that a source keeps to."""

    sites: frozenset[str]
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    follow_external: bool = False
    secrets: Secrets = NO_SECRETS  # A pattern or a URL may have a token for what the other has in full.

    def refusal(self, target: Url, role: Role) -> SkipReason | None:
        if role in _NEVER_REFUSED:
            return None
        if not self.follow_external and site_of(target.host) not in self.sites:
            return SkipReason.OFF_SITE
        if self.deny and self._matches(self.deny, target.url):
            return SkipReason.EXCLUDED
        # `allow` names the pages to collect; the listing that leads to them is named by `next_page`.
        if self.allow and role is not Role.NEXT_PAGE and not self._matches(self.allow, target.url):
            return SkipReason.EXCLUDED
        return None

    def link(self, reference: str, base: str | None, role: Role = Role.LINK) -> Link | None:
        """Resolve and judge a reference. None if it is no address at all."""
        if _NOT_AN_ADDRESS.match(reference):
            return None
        return self._judge(reference, resolve(reference, base, keep_noise=role is _SITEMAP), role)

    def exact(self, reference: str, base: str | None, role: Role, *, keep_route: bool = False) -> Link:
        """Judge a seed or a redirect's target, which is asked for exactly as it was written."""
        return self._judge(reference, resolve(reference, base, keep_noise=True, keep_route=keep_route), role)

    def _matches(self, patterns: tuple[str, ...], url: str) -> bool:
        reveal = self.secrets.reveal
        url = reveal(url, in_url)
        return any(re.search(reveal(pattern, lambda value: re.escape(in_url(value))), url) for pattern in patterns)

    def _judge(self, reference: str, target: Url | None, role: Role) -> Link:
        if target is None:
            shown = _printable(reference)
            return Link(shown, shown, "", role, SkipReason.INVALID_URL)
        return Link(*target, role, self.refusal(target, role))


def link_to(reference: str, base: str | None, key: str, role: Role) -> Link:
    """A request with a key of its own, since one URL of a service may give different replies."""
    if target := resolve(reference, base, keep_noise=True, longest=MAX_REQUEST_LENGTH):
        return Link(target.url, key, target.host, role)
    return Link(_printable(reference), key, "", role, SkipReason.INVALID_URL)


def _printable(reference: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", reference[:MAX_LENGTH])
