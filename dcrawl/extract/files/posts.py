"""What is kept of a post that an API gave: its words, author and dates, and none of its counts."""

from pydantic import BaseModel, ValidationError

from dcrawl.enums import Flag
from dcrawl.extract.files.reading import Content
from dcrawl.extract.text.html import html_blocks
from dcrawl.extract.text.plain import plain_text

_TITLE_WORDS, _TITLE_LENGTH = 20, 140


class Post(BaseModel):
    """As JSON, it is the WARC's `conversion` of the reply. A deleted one has only `platform`."""

    platform: str
    id: str | None = None  # the platform's lasting name for it
    origin: str | None = None  # its address on its author's server
    author: str | None = None
    title: str | None = None
    html: str = ""
    published: str | None = None
    modified: str | None = None
    language: str | None = None
    is_unlisted: bool = False


def read_post(text: str) -> Content | None:
    """None if it is no such JSON. One without a title is known by its first words, as citation styles have it."""
    try:
        post = Post.model_validate_json(text)
    except ValidationError:
        return None
    blocks = html_blocks(post.html)[0]
    words = plain_text(blocks).split()
    opening = " ".join(words[:_TITLE_WORDS])[:_TITLE_LENGTH]
    return Content(
        [blocks],
        title=post.title or opening + "…" * (opening != " ".join(words)) or None,
        published=post.published,
        modified=post.modified,
        language=post.language,
        flags=[Flag.NOINDEX] * post.is_unlisted,
        accounts=[post.author] if post.author else [],
        site_name=post.platform,
        canonical_url=post.origin,
    )
