"""Which post an address names, in the spellings that people copy, and where that post may be asked for."""

import re
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

from dcrawl.protocols.urls import origin_of, resolve, with_scheme

NO_CAPTURE = "the web archive has no capture"  # how the evidence of that blocker starts


class Platform(StrEnum):
    """Those with an open API."""

    MASTODON = "Mastodon"
    BLUESKY = "Bluesky"
    LEMMY = "Lemmy"
    HACKER_NEWS = "Hacker News"


_CLOSED = {
    host: name
    for name, hosts in {
        "X": "x.com twitter.com",
        "Facebook": "facebook.com fb.com fb.watch",
        "Instagram": "instagram.com instagr.am",
        "Threads": "threads.net threads.com",
        "TikTok": "tiktok.com",
        "LinkedIn": "linkedin.com",
        "Reddit": "reddit.com redd.it",
        "YouTube": "youtube.com youtu.be",
        "Truth Social": "truthsocial.com",
        "Pinterest": "pinterest.com",
        "Snapchat": "snapchat.com",
        "Weibo": "weibo.com weibo.cn",
        "VK": "vk.com",
    }.items()
    for host in hosts.split()
}
_EDITION = re.compile(r"^(?:www|m|mobile|mbasic|touch|web|old|new|[a-z]{2}(?:-[a-z]{2})?)\.(?=.+\.)")
_NAMING = ("story_fbid", "fbid", "id", "v", "comment_id", "w")  # The other parameters say who shared it, and how.
_TWEET = re.compile(r"/(i/web|\w+)/status(?:es)?/(\d+)(?:/.*)?")
_STATUS = re.compile(
    r"(?:/web|/deck)?/(?:@([^/]+)(?:/statuses)?|(?:ap/)?users/([^/]+)/statuses|(?<=web/)statuses)/(\d+|[0-9A-Z]{26})"
    r"(?:/(?:embed|activity|reblogs|favourites))?"
)
_LEMMY = re.compile(r"/(?:post/\d+/(?=\d)|(post|comment)/)(\d+)")
_SKY_PATH = re.compile(r"/profile/([\w.:%-]+)/post/([\w.:~-]+)(?:/.*)?", re.ASCII)
_SKY_URI = re.compile(r"at://([\w.:%-]+)/app\.bsky\.feed\.post/([\w.:~-]+)", re.ASCII)
_NO_POST = re.compile(r"/(?:@[^/]+|[uc]/[^/]+|tags/[^/]+)?")
_SKY, _NEWS = "bsky.app", "news.ycombinator.com"


class PostAddress(NamedTuple):
    """A post. One without a `platform` is sought only in a web archive."""

    url: str  # in one spelling
    site_name: str | None
    platform: Platform | None = None
    id: str = ""
    account: str = ""

    @property
    def is_certain(self) -> bool:
        """Any site may have addresses like those of Mastodon and Lemmy."""
        return self.platform not in (Platform.MASTODON, Platform.LEMMY)

    @property
    def is_comment(self) -> bool:
        return "/comment/" in self.url

    @property
    def spellings(self) -> list[str]:
        """Those that an archive may have it under, the oldest first."""
        former = self.url.replace("//x.com/", "//twitter.com/").replace(".threads.com/", ".threads.net/")
        return list(dict.fromkeys([former, self.url]))

    def api_url(self, bluesky: str, hackernews: str) -> str:
        """The last two platforms have their APIs at addresses of their own."""
        if self.platform is Platform.BLUESKY:
            uri = quote(f"at://{self.account}/app.bsky.feed.post/{self.id}", safe="")
            return f"{bluesky.rstrip('/')}/xrpc/app.bsky.feed.getPostThread?uri={uri}&depth=0&parentHeight=0"
        if self.platform is Platform.HACKER_NEWS:
            return f"{hackernews.rstrip('/').removesuffix('/v0')}/v0/item/{self.id}.json"
        if self.platform is Platform.LEMMY:
            return f"{origin_of(self.url)}/api/v3/{'comment' if self.is_comment else 'post'}?id={self.id}"
        return f"{origin_of(self.url)}/api/v1/statuses/{self.id}"


def known_post(typed: str) -> PostAddress | None:
    """By its form, or by being on a platform whose live site is never asked. None for any other address."""
    typed = typed.strip().removeprefix("<").removesuffix(">")
    if found := _SKY_URI.fullmatch(typed):
        return _on_bluesky(*found.groups())
    if (parts := _parts_of(typed)) is None:
        return None
    site, path = _site_of(parts), parts.path.rstrip("/")
    if site in _CLOSED:
        return _on_closed_platform(site, parts)
    if site == _SKY:
        return _on_bluesky(*found.groups()) if (found := _SKY_PATH.fullmatch(unquote(path))) else None
    if site == _NEWS:
        item = parts.fragment if parts.fragment.isdecimal() else dict(parse_qsl(parts.query)).get("id", "")
        is_item = path in ("/item", "/reply") and item.isascii() and item.isdecimal()
        url = f"https://{_NEWS}/item?id={item}"
        return PostAddress(url, Platform.HACKER_NEWS, Platform.HACKER_NEWS, item) if is_item else None
    origin = f"{parts.scheme}://{parts.netloc}"
    if found := _STATUS.fullmatch(path.replace("%40", "@")):
        account, number = found[1] or found[2], found[3]
        url = f"{origin}/@{account}/{number}" if account else f"{origin}/web/statuses/{number}"
        return PostAddress(url, Platform.MASTODON, Platform.MASTODON, number)
    if found := _LEMMY.fullmatch(path):
        return PostAddress(f"{origin}/{found[1] or 'comment'}/{found[2]}", Platform.LEMMY, Platform.LEMMY, found[2])
    return None


def stated_post(typed: str) -> PostAddress:
    """One that a person says is a post. Raises ValueError."""
    if known := known_post(typed):
        return known
    if (parts := _parts_of(typed)) is None:
        raise ValueError("is not an http or https address")
    if _site_of(parts) in (_SKY, _NEWS) or (_NO_POST.fullmatch(parts.path.rstrip("/") or "/") and not parts.query):
        raise ValueError("is not the address of one post; a preset collects an account, a community or a timeline")
    return PostAddress(parts._replace(fragment="").geturl(), None)


def is_on_closed_platform(url: str) -> bool:
    return (post := known_post(url)) is not None and post.platform is None


def is_never_asked(origin: str) -> bool:
    """Whether its posts are had elsewhere."""
    return _site_of(urlsplit(origin)) in (*_CLOSED, _SKY, _NEWS)


def _parts_of(typed: str) -> SplitResult | None:
    found = resolve(with_scheme(typed))
    return urlsplit(found.url)._replace(fragment=typed.partition("#")[2]) if found else None


def _site_of(parts: SplitResult) -> str:
    return _EDITION.sub("", (parts.hostname or "").rstrip("."))


def _on_bluesky(account: str, key: str) -> PostAddress:
    account = account if account.startswith("did:") else account.lower()
    return PostAddress(f"https://{_SKY}/profile/{account}/post/{key}", Platform.BLUESKY, Platform.BLUESKY, key, account)


def _on_closed_platform(site: str, parts: SplitResult) -> PostAddress:
    name, host, path = _CLOSED[site], parts.netloc, parts.path
    query = urlencode([pair for pair in parse_qsl(parts.query) if pair[0] in _NAMING])
    if name == "X" and (tweet := _TWEET.fullmatch(path)):
        account = "" if tweet[1] in ("i", "i/web") else tweet[1]
        return PostAddress(f"https://x.com/{tweet[1]}/status/{tweet[2]}", name, None, tweet[2], account)
    if site == "youtu.be":
        host, path, query = "www.youtube.com", "/watch", f"v={path.strip('/')}"
    elif name == "Threads":
        host = "www.threads.com"
    elif re.match(r"m\.|mobile\.|mbasic\.|touch\.|web\.", host):
        host = f"www.{site}"
    named = re.match(r"/@([\w.]+)/.", path)
    return PostAddress(f"https://{host}{path}{'?' * bool(query)}{query}", name, account=named[1] if named else "")
