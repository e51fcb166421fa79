"""What each platform's API says of one post: here it is, it is gone, it is not public, or something else."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from html import escape
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

from dcrawl.enums import BlockerType
from dcrawl.extract.block_pages.judging import block_page_in
from dcrawl.extract.files.posts import Post
from dcrawl.items import Block
from dcrawl.protocols.post_urls import Platform, PostAddress, known_post
from dcrawl.protocols.urls import resolve

_OPT_OUT_TAG = re.compile(r"#(nobots?|noarchive|noai)\b")
_LEMMY_GONE = ("couldnt_find_post", "couldnt_find_comment", "not_found", "deleted")
_LEMMY_WALLS = ("instance_is_private", "not_logged_in", "incorrect_login")
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_Json = dict[str, Any]


@dataclass(frozen=True)
class PostReply:
    """It has a post, or says how that is gone, or has a block. With none of these, its status says all."""

    post: Post | None = None
    opt_outs: list[str] = field(default_factory=list)
    gone: str | None = None
    block: Block | None = None
    is_foreign: bool = False  # It is not in the words of the platform's software.


def read_reply(body: bytes, status: int, address: PostAddress, shared: None = None) -> PostReply:
    """A bare 404 is no deletion: a proxy gives the same for a server that is down or has moved."""
    assert address.platform
    try:
        reply = _READERS[address.platform](json.loads(body), status, address)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError, OSError):
        odd = Block(BlockerType.MALFORMED, f"the reply is no post of {address.platform}'s API")
        reply = PostReply(block=block_page_in(body, address.url) or odd if status < 300 else None, is_foreign=True)
    return PostReply(gone="HTTP 410", is_foreign=reply.is_foreign) if status == 410 else reply


def _mastodon(reply: _Json, status: int, address: PostAddress) -> PostReply:
    if status >= 300:
        error = reply["error"].strip()
        is_refused = status == 422 and "authenticated" in error  # as before version 3
        return PostReply(
            gone=f"HTTP 404, {error}" if status == 404 else None, block=_wall(error) if is_refused else None
        )
    own = reply.get("reblog") or reply
    account, visibility = own["account"], own.get("visibility") or "public"
    if visibility not in ("public", "unlisted"):
        return PostReply(block=_wall(f'its visibility is "{visibility}"'))
    handle = account.get("acct") or account["username"]
    handle += "" if "@" in handle else f"@{urlsplit(account.get('url') or address.url).hostname}"
    parts = [
        _paragraphs(own.get("spoiler_text")),
        own["content"].replace('class="invisible"', ""),  # It hides the ends of a link's address.
        *(_note("Poll option", each["title"]) for each in (own.get("poll") or {}).get("options", ())),
        *(
            _attachment(each["type"].title(), each.get("id"), each.get("description"))
            for each in own.get("media_attachments") or ()
        ),
    ]
    post = Post(
        platform=Platform.MASTODON,
        id=own.get("uri"),
        origin=_web(own.get("url")),
        author=_author(account.get("display_name"), handle),
        html="".join(f"<div>{each}</div>" for each in parts),
        published=own["created_at"],
        modified=own.get("edited_at"),
        language=own.get("language"),
        is_unlisted=visibility == "unlisted" or bool(account.get("noindex")),
    )
    about = re.sub(r"<[^>]*>", "", account.get("note") or "").lower()
    return PostReply(post, [f"#{tag}" for tag in _OPT_OUT_TAG.findall(about)])


def _bluesky(reply: _Json, status: int, address: PostAddress) -> PostReply:
    if status >= 300:
        return PostReply(gone="NotFound" if reply["error"] == "NotFound" and status < 500 else None)
    thread = reply["thread"]
    if thread.get("notFound"):
        return PostReply(gone="notFoundPost")
    if thread.get("blocked"):
        return PostReply(block=_wall("the API gives it as blocked"))
    own = thread["post"]
    record, author = own["record"], own["author"]
    labels = [*(own.get("labels") or ()), *(author.get("labels") or ())]
    if any(each["val"] == "!no-unauthenticated" and not each.get("neg") for each in labels):
        return PostReply(block=_wall("its author shows it only to those who are logged in (!no-unauthenticated)"))
    post = Post(
        platform=Platform.BLUESKY,
        id=own["uri"],
        origin=_page_of(own["uri"]),
        author=_author(author.get("displayName"), author["handle"]),
        html=_paragraphs(record["text"]) + _embedded(record.get("embed") or {}),
        published=record["createdAt"],
        language=next(iter(record.get("langs") or ()), None),
    )
    return PostReply(post)


def _embedded(embed: _Json) -> str:
    """Of a quoted post only the address: its words are another's."""
    if "media" in embed:
        return _embedded(embed["media"]) + _embedded(embed["record"])
    notes = [_attachment("Image", _blob(each.get("image")), each.get("alt")) for each in embed.get("images", ())]
    notes += [_attachment("Video", _blob(embed["video"]), embed.get("alt"))] if "video" in embed else []
    notes += [_note("Link", embed["external"]["uri"])] if "external" in embed else []
    uri = (embed.get("record") or {}).get("uri")
    return "".join(notes) + (_note("Quotes", _page_of(uri) or uri) if uri else "")


def _blob(blob: _Json | None) -> str | None:
    """The end of its content's hash. Early posts give that as `cid`."""
    name = blob and ((blob.get("ref") or {}).get("$link") or blob.get("cid"))
    return name[-8:] if name else None


def _lemmy(reply: _Json, status: int, address: PostAddress) -> PostReply:
    if status >= 300:
        error = reply["error"].strip()
        if error in _LEMMY_GONE and status < 500:
            return PostReply(gone=error)
        if error in ("rate_limit_error", "too_many_requests"):  # It comes with status 400.
            return PostReply(block=Block(BlockerType.RATE_LIMITED, f"the API says {error}"))
        if error in _LEMMY_WALLS:
            return PostReply(block=_wall(error))
        return PostReply(block=Block(BlockerType.API_ERROR, f"the API says {error[:200]}") if status == 400 else None)
    kind = "comment" if address.is_comment else "post"
    view = reply[f"{kind}_view"]
    own, creator = view[kind], view["creator"]
    if gone := next((name for name in ("deleted", "removed") if own.get(name)), None):
        return PostReply(gone=f"{gone}: true")
    if (visibility := (view.get("community") or {}).get("visibility")) in ("Private", "LocalOnlyPrivate"):
        return PostReply(block=_wall(f'its community\'s visibility is "{visibility}"'))
    home = urlsplit(creator.get("actor_id") or creator.get("ap_id") or address.url).hostname
    title = None if address.is_comment else own["name"]
    written = own["content"] if address.is_comment else own.get("body") or ""
    post = Post(
        platform=Platform.LEMMY,
        id=own.get("ap_id"),
        origin=_web(own.get("ap_id")),
        author=_author(creator.get("display_name"), f"{creator['name']}@{home}"),
        title=title,
        html=_headed(title, _MARKDOWN.render(written), own.get("url")),
        published=own.get("published") or own["published_at"],
        modified=own.get("updated") or own.get("updated_at"),
    )
    return PostReply(post)


def _hacker_news(reply: _Json | None, status: int, address: PostAddress) -> PostReply:
    if status >= 300:
        return PostReply()
    if reply is None:  # It says so now and then of an item that it has.
        return PostReply(block=Block(BlockerType.NOT_FOUND, "the API gives null, which is no sign of a deletion"))
    if gone := next((name for name in ("deleted", "dead") if reply.get(name)), None):
        return PostReply(gone=f"{gone}: true")
    post = Post(
        platform=Platform.HACKER_NEWS,
        id=str(reply["id"]),
        author=_author(None, reply["by"]),
        title=reply.get("title"),
        html=_headed(reply.get("title"), f"<div>{reply.get('text') or ''}</div>", reply.get("url")),
        published=datetime.fromtimestamp(reply["time"], UTC).isoformat(),
    )
    return PostReply(post)


_READERS: dict[Platform, Callable[[Any, int, PostAddress], PostReply]] = {
    Platform.MASTODON: _mastodon,
    Platform.BLUESKY: _bluesky,
    Platform.LEMMY: _lemmy,
    Platform.HACKER_NEWS: _hacker_news,
}


def _wall(cause: str) -> Block:
    return Block(BlockerType.LOGIN, f"the post is not public: {cause[:200]}")


def _author(name: str | None, handle: str) -> str:
    name = " ".join(re.sub(r"(?<!\w):\w+:(?!\w)", " ", name or "").split())  # Those stand for a server's own emoji.
    return f"{name} (@{handle})" if name else f"@{handle}"


def _paragraphs(text: str | None) -> str:
    parts = filter(None, re.split(r"\n\s*\n", text or ""))
    return "".join("<p>{}</p>".format(escape(part).replace("\n", "<br>")) for part in parts)


def _note(what: str, text: str | None) -> str:
    return f"<p>[{escape(what)}: {escape(text)}]</p>" if text else f"<p>[{escape(what)}]</p>"


def _attachment(kind: str, name: str | None, description: str | None) -> str:
    """Its id tells when another is put in its place. Its address would not, as servers move their files."""
    return _note(f"{kind} {name}" if name else kind, description)


def _headed(title: str | None, html: str, link: str | None) -> str:
    return (f"<h1>{escape(title)}</h1>" if title else "") + html + (_note("Link", link) if link else "")


def _web(url: str | None) -> str | None:
    return found.url if url and (found := resolve(url)) else None


def _page_of(uri: str) -> str | None:
    return found.url if (found := known_post(uri)) else None
