"""Who wrote a page. No name is better than an account, an address or the site's own name."""

import re
from collections.abc import Iterable, Iterator

from selectolax.lexbor import LexborNode

from dcrawl.extract.metadata.byline import ShownText, marks_of
from dcrawl.extract.metadata.markup import Markup, plain, texts_of
from dcrawl.protocols.urls import host_of

_MOST_AUTHORS = 5000  # A physics paper can have thousands.
_BYLINE = 20  # texts after the headline
_CATALOGUE_TAGS = ("citation_author", "bepress_citation_author", "eprints.creators_name")
_TAGS = ("dc.creator", "dcterms.creator", "parsely-author", "sailthru.author", "article:author", "author", "byl")
_BY = (
    r"(?:(?:written|posted|published|authored|words|story|article|text|reported)\s)?by|(?:about\s(?:the\s)?)?authors?"
    r"|von|par|por|door|autor(?:in|a|e)?|auteur|автор|tác giả|作者|著者"
)
_LABEL = re.compile(rf"(?:{_BY})(?:\s?[:：]\s?|\s|$)", re.IGNORECASE)
_LABEL_IN_LINE = re.compile(rf"(?:^|[|·•]\s?|\d{{4}},?\s){_LABEL.pattern}", re.IGNORECASE)
_OTHER_ROLE = re.compile(
    r"(?:review|edit|check|verifi|updat|approv|illustrat|translat|design|power|sponsor|present|photo|imag|sort|filter"
    r"|trust|sold|shop|brows)\w*(?:\sby)?:?$",
    re.IGNORECASE,
)
_NOBODY = re.compile(
    r"(?:(?:the|our|a|site|web|super|wp|blog|guest|staff|content|marketing|editorial|senior|contributing|news)[\s_-]?)*"
    r"(?:\w*admin\w*|administra\w+|webmaster|root|user\d*|authors?|editors?|writers?|staff|team|contributors?|guest"
    r"|post|anonym\w+|unknown|none|null|undefined|default|test|owner|system|support|name|n/a|redaktion|rédaction"
    r"|redacción|microsoft office user|windows user|marketing|editorial|report(?:ers?|s)?|desk|developer|dev|seo)",
    re.IGNORECASE,
)
_NO_NAME = re.compile(r"://|www\.|@|[{}<>=/\\?!:%]|\w\.(?:com|org|net|io|co)\b|\d{4}|^\W|\d+ min|\badmin\b", re.I)
_ACCOUNT = re.compile(r"[a-z0-9._-]+")  # such as `jsmith`, which is the writer's name only in a forum
_CREDENTIAL = re.compile(r"(?:[A-Z]\.?-?){2,7}®?|[A-Z][a-z]{1,4}\.?[A-Z]\.?|(?:Jr|Sr|Esq|Inc|Ltd|MSc|BSc)\.?")
_JOB = re.compile(
    r"\b(?:editor|writer|reporter|correspondent|contributor|director|manager|founder|co-founder|president|officer|ceo"
    r"|analyst|specialist|expert|head|lead|professor|engineer|consultant|staff|senior|chief)\b",
    re.IGNORECASE,
)
_PARTICLES = frozenset("van von der den de del della di da dos du la le el al bin ibn ter ten y e of the and &".split())
_CALLS = re.compile(
    r"\b(?:view|read|more|posts?|articles?|share|follow|profile|bio|about|updated|published|comments?|subscribe|table"
    r"|contents|home|blog|news|all|our|your|how|what|why|date|category|reviewed|min|minutes?)\b|\d",
    re.IGNORECASE,
)
_MARKED = re.compile(r"author|byline|writer|posted-?by")
_NAME_CLASS = re.compile(r"author[-_]*name")
_NOT_THE_NAME = re.compile(r"bio|desc|job|role|position|title|date|time|label|review|editor|social|count")


def authors_of(markup: Markup, site_names: Iterable[str]) -> list[str]:
    """From the first kind of statement that names anyone."""
    for tag in _CATALOGUE_TAGS:
        if names := personal_names(markup.values.get(tag, [])):
            return names
    own = {_squeezed(name) for name in (*site_names, *host_of(markup.url).split(".")[:-1], host_of(markup.url))}
    accounts: list[str] = []
    for written in _statements(markup):
        names = personal_names(name for text in written[:_MOST_AUTHORS] for name in _split(text))
        names = [name for name in names if _squeezed(name) not in own]
        names = [name for name in names if _squeezed(name.split()[0]) not in own] or names  # as in "Ada King, BBC News"
        if any(not _ACCOUNT.fullmatch(name) for name in names):
            return names
        accounts = accounts or names
    return accounts if markup.is_thread else []


def personal_names(written: Iterable[str | None]) -> list[str]:
    """Each once, and less what names nobody. For names that are already apart, as in a file's properties."""
    names = (plain(text or "", 200).strip(" ,;|·•–—-") for text in written)
    return list({name.casefold(): name for name in names if _is_name(name)}.values())[:_MOST_AUTHORS]


def _is_name(name: str) -> bool:
    is_short = 1 < len(name) <= 100 and name.count(" ") < 10
    return is_short and not (_NO_NAME.search(name) or _NOBODY.fullmatch(name)) and any(map(str.isalpha, name))


def _statements(markup: Markup) -> Iterator[list[str]]:
    for thing in markup.subjects:
        people = markup.resolved(thing.get("author") or thing.get("creator"))
        yield [name for each in people for name in texts_of(_name_in(each) if isinstance(each, dict) else each)]
    for node in markup.microdata("author"):
        inner = node.css_first("[itemprop~=name]") or node
        yield [inner.attrs.get("content") or inner.text(separator=" ")]
        break
    yield from _shown(markup)
    for tag in _TAGS:
        yield markup.values.get(tag, [])
    if markup.tags.get("twitter:label1") == "Written by":
        yield list(markup.tagged("twitter:data1"))
    yield from _marked(markup)


def _name_in(person: dict[str, object]) -> object:
    return person.get("name") or " ".join(texts_of([person.get("givenName"), person.get("familyName")]))


def _split(text: str) -> list[str]:
    """A line such as "By Ada King, PhD and Lu Wen | Staff writers" names two, and "King, Ada" one."""
    text = plain(text, 1000)
    if label := _LABEL.match(text):
        text = text[label.end() :]
    text = re.split(r"\s[|·•–—/-]\s|\s?[|·•(]|\s(?:on|in|at|for)\s(?=[^,]*\d)", text, maxsplit=1)[0]
    names: list[str] = []
    for group in text.split(";"):
        pair = re.split(r",?\s(?:and|und|et|&)\s", group)
        # "Food and Drug Administration" is one name.
        for part in pair if all(" " in each.strip() for each in pair) else [group]:
            first, *rest = (piece.strip() for piece in part.split(","))
            rest = [piece for piece in rest if piece and not _CREDENTIAL.fullmatch(piece)]
            if len(rest) == 1 and not _JOB.search(rest[0]) and (" " not in first or first.split()[0] in _PARTICLES):
                names.append(f"{first}, {rest[0]}")
                continue
            names.append(first)
            for piece in rest:
                if _JOB.search(piece) or not _looks_personal(piece):
                    break
                names.append(piece)
    return names


def _shown(markup: Markup) -> Iterator[list[str]]:
    """By the headline: what follows "By", or stands in an element that is marked as the author's."""
    byline = markup.byline
    for lines in (byline.after[:_BYLINE], byline.before):
        for n, line in enumerate(lines):
            if len(line.text) > 120:
                continue
            label = _LABEL_IN_LINE.search(line.text)
            if label and (rest := line.text[label.end() :]):
                names = [rest] if all(map(_looks_personal, _split(rest))) else []
            elif label:
                names = _run_of_names(lines[n + 1 :], is_labelled=True)
            else:
                is_name = _looks_personal(line.text.partition(",")[0]) and _is_marked(line.element)
                names = _run_of_names(lines[n:], is_labelled=False) if is_name else []
            if not names or (n and _OTHER_ROLE.search(lines[n - 1].text[-40:])):
                continue
            if byline.is_about_page(line.element) and not byline.is_in_list(line.element):
                yield names


def _run_of_names(lines: list[ShownText], *, is_labelled: bool) -> list[str]:
    """One name, or several with only "and" or commas between them."""
    names = []
    for n, line in enumerate(lines):
        if n % 2:
            if line.text.lower() not in (",", "and", "&", ", and", "und", "et"):
                break
        elif all(_looks_personal(name, is_sure=is_labelled and line.element.tag == "a") for name in _split(line.text)):
            names.append(line.text)
        else:
            break
    return names


def _marked(markup: Markup) -> Iterator[list[str]]:
    """Further off, as in a box below the text. If those name different people, the page is a list."""
    links = [node for node in markup.elements["a"] if "author" in (node.attrs.get("rel") or "")]
    nodes = [*links, *(node for marks, node in markup.marked if _NAME_CLASS.search(marks))][:8]
    names = {plain(node.text(separator=" "), 200) for node in nodes if markup.byline.is_about_page(node)} - {""}
    if len(names) == 1 and all(map(_looks_personal, _split(name := names.pop()))):
        yield [name]


def _is_marked(element: LexborNode) -> bool:
    if element.tag == "a" and re.search(r"/authors?/[^/]", element.attrs.get("href") or ""):
        return True
    for node in (element, element.parent):
        marks = marks_of(node) if node else ""
        if _NOT_THE_NAME.search(marks):
            break
        if _MARKED.search(marks):
            return True
    return False


def _looks_personal(name: str, *, is_sure: bool = False) -> bool:
    """Two to five capitalised words, or a name in a script without capitals. One word needs more to show for it."""
    words = [word for word in name.replace(",", " ").split() if word not in _PARTICLES]
    has_no_capitals = name.upper() == name.lower() and len(name) <= 20
    has_shape = is_sure or has_no_capitals or (len(words) > 1 and all(word[0].isupper() for word in words))
    return has_shape and 0 < len(words) <= 5 and not (_CALLS.search(name) or _JOB.search(name))


def _squeezed(name: str) -> str:
    return re.sub(r"^the\s|\s(?:inc|llc|ltd|gmbh|blog)\W*$|[\W_]", "", name.casefold())
