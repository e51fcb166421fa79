"""Finding in a document's text the words that were copied from its Markdown."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice

from dcrawl.audit.quotes import find_quote, is_whole, occurrences

_ADDRESS = r"\]\([^\s()]*\)"
_TOKEN = re.compile(
    rf"(?P<markup>!\[(?:\\.|[^\]\\\n])*{_ADDRESS}|{_ADDRESS}|`{{3,}}\w[^\s`]*$|\|(?: --- \|)+|<!-- -->|[\\`*\[\]#>|$-])"
    r"|[^\s\\`*\[\]#>|$!<-]+|\S",
    re.MULTILINE,
)
_SPACE = re.compile(r"\s*")
_WORD = re.compile(r"[^\W_]+")
_ITEM = re.compile(r"(?m)^[ \t]*(?:(?:-|\d+[.)])(?: |$))+")
_BETWEEN_WORDS = rf"(?:{_ADDRESS}|\n[ \t]*\d+[.)] |[\W_])++"
_MOST_PLACES = 20
_REACH = 200  # characters that the plain text may have and the Markdown not


def find_markdown_quote(quote: str, markdown: str, plain: str, text: str) -> str | None:
    """The spelling in `text` of a quote that is in `markdown`, which may be cut anywhere in its markup.

    `plain` is what `markdown` says without markup. Markup is told from words by comparing the two, so that the
    asterisks of code or of a formula stay.
    """
    for found in islice(occurrences(quote, markdown), _MOST_PLACES):
        span = _plain_span(markdown, plain, *found.span())
        if span and is_whole(plain, *span):
            words = plain[span[0] : span[1]]
            if evidence := find_quote(words, text) or (plain != text and _in_other_layout(words, text)):
                return evidence
    return None


def _plain_span(markdown: str, plain: str, start: int, end: int) -> tuple[int, int] | None:
    first = last = None
    for token, place in _aligned(markdown, plain):
        if token.start() >= end:
            break
        if token.end() <= start or (place is None and token["markup"]):
            continue
        if place is None:
            return None
        first = place + max(start - token.start(), 0) if first is None else first
        last = place + min(end, token.end()) - token.start()
    return None if first is None or last is None else (first, last)


def _aligned(markdown: str, plain: str) -> Iterator[tuple[re.Match[str], int | None]]:
    """Each token of the Markdown, and where the plain text has it."""
    place = 0
    for token in _TOKEN.finditer(markdown):
        place = space.end() if (space := _SPACE.match(plain, place)) else place
        found = plain.find(token[0], place, place + len(token[0]) + (0 if token["markup"] else _REACH))
        yield token, None if found < 0 else found
        place = place if found < 0 else found + len(token[0])


def _in_other_layout(quote: str, text: str) -> str | None:
    """A CSV or Markdown file has other signs between the same words, as has a text from an earlier version."""
    quote = _ITEM.sub("", quote).strip()
    if not (words := list(_WORD.finditer(quote))):
        return None
    pattern = re.compile(_BETWEEN_WORDS.join(re.escape(word[0]) for word in words))
    before, after, candidates = quote[: words[0].start()], quote[words[-1].end() :], []
    for found in islice(pattern.finditer(text), 10 * _MOST_PLACES):
        start = found.start() - len(before) * text.endswith(before, 0, found.start())
        end = found.end() + len(after) * text.startswith(after, found.end())
        if is_whole(text, start, end) and _signs(text[start:end]) == _signs(quote):
            candidates.append(text[start:end])
    return max(candidates, key=lambda each: SequenceMatcher(None, quote, each).ratio(), default=None)


def _signs(text: str) -> list[str]:
    """Those that are part of what it says, and not of its layout."""
    return re.findall(r"[-−](?=\d)|(?<=\d)\.(?=\d)|[\^%+=<]|~~", re.sub(_ADDRESS, "", text))
