"""When a page was published and last changed, as it writes that. The one is never taken for the other."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, chain, islice
from typing import Literal

from selectolax.lexbor import LexborNode

from dcrawl.extract.dates import Moment, read_stated_date
from dcrawl.extract.metadata.byline import PROSE, ShownText, lines_at, marks_of
from dcrawl.extract.metadata.markup import Markup, plain, type_of

Kind = Literal["published", "modified"]

_FIRST_TAGS = {
    "published": ("article:published_time", "citation_publication_date", "citation_date"),
    "modified": ("article:modified_time",),
}
_PROPERTIES = {"published": ("datePublished", "dateCreated"), "modified": ("dateModified",)}
_OTHER_TAGS = {
    "published": (
        "datepublished", "dcterms.issued", "dc.date.issued", "dcterms.date", "dc.date", "dcterms.created",
        "dc.date.created", "citation_online_date", "prism.publicationdate", "sailthru.date",
    ),
    "modified": ("og:updated_time", "dcterms.modified", "dc.date.modified"),
}  # fmt: skip
_TAG_NAMES = {
    "published": re.compile(r"pub(?:lish(?:ed)?|lication)?[-_ .]?(?:date|time|at)|date[-_ .]?pub|published$|^date$"),
    "modified": re.compile(r"(?:modified|updated)(?:[-_ .]?(?:date|time|at))?$|^revised$"),
}
_MONTH = r"[^\W\d_]{3,12}\.?"
_DAY = r"[0-3]?\d(?:\s?(?:st|nd|rd|th|er)\b)?"
_YEAR = r"(?:19|20)\d\d"
_DATE = re.compile(
    rf"(?<![\w./-])(?:{_YEAR}([-/.])[01]?\d\1[0-3]?\d|[0-3]?\d([-/.])[0-3]?\d\2{_YEAR}"
    rf"|{_DAY}\.?[\s-](?:de |of )?{_MONTH}\s?,?[\s-](?:de )?{_YEAR}|{_MONTH}\s{_DAY}\s?,?\s{_YEAR})(?!\d)"
    rf"|{_YEAR}\s?[年년]\s?[01]?\d\s?[月월]\s?[0-3]?\d\s?[日일]"
)
_HAS_YEAR = re.compile(_YEAR)
_LINKING = r"(?:\s(?:on|at|date|time|am|le|el|il|em|op))?[\s:：|·•–—-]*(?:[^\W\d]{2,9}day,?\s)?$"
_LABELS: dict[Kind, re.Pattern[str]] = {
    "modified": re.compile(
        r"(?:updated?|modified|edited|revised|aktualisiert|geändert|mise? à jour|modifié|actualizado|aggiornato"
        rf"|atualizado|bijgewerkt|обновлено|cập nhật|更新(?:日|时间|于)?|수정){_LINKING}",
        re.IGNORECASE,
    ),
    "published": re.compile(
        r"(?:publish(?:ed)?|posted|post|publication|written|veröffentlicht|publié|publicado|pubblicato|gepubliceerd"
        rf"|опубликовано|ngày đăng|发布(?:日期|时间|于)?|公開日?|投稿日?|입력){_LINKING}",
        re.IGNORECASE,
    ),
}
# What may stand before a date with no label: nothing, a separator, a weekday, or who wrote it.
_BARE = re.compile(
    r"(?:^|[\n|·•/–—-]\s?|\bby\s[^\n]{2,60}\s|\non\s)(?:[^\W\d]{2,10}(?:\.?,\s?|day\s))?$", re.IGNORECASE
)
_ANOTHER_DATE = re.compile(
    r"(?:reviewed|checked|accessed|retrieved|received|accepted|effective|deadline|expires?|until|from|starts?|ends?|when"
    r"|born|died|joined|since|due|as of|\d\s?[–—-]|\d to)(?:\s(?:on|date))?[\s:]*(?:[^\W\d]{2,9}day,?\s)?$",
    re.IGNORECASE,
)
_AFTER_BARE = re.compile(
    r"\.?$|\.?\n|T|\s?[|·•/,(]|\s[–—-]\s(?![^\W\d]{3,9}\.? \d|\d+\.? \w+ \d{4})|\s(?:at|by|in|um|à|@|\d)"
)
_DATE_CLASS = re.compile(r"(?<!vali)(?<!candi)date|published")
_OWN_DATE_CLASS = re.compile(r"(?:post|entry|article|blog)[-_]*date|pub(?:lish(?:ed)?)?[-_]*date|(?<![\w-])published")
_IN_PATH = re.compile(rf"/({_YEAR})([/-])([01]\d|(?<=/)[a-z]{{3,9}})\2([0-3]\d)[/-][^\d/]")
_WORK_IN_TEXT = re.compile(r'"@type"\s*:\s*"\w*(?:Article|BlogPosting)"')
_NO_WORK = re.compile("Event|Product|Course")  # whose pages show dates of other kinds
_PLACEHOLDERS = ("1970-01-01", "1969-12-31", "1900-01-01")


class PageDates:
    """Markup for machines comes first, then what people are shown, then the address."""

    def __init__(self, markup: Markup, language: str | None) -> None:
        self._markup, self._language = markup, language

    @cached_property
    def published(self) -> str | None:
        in_path = ("-".join(found.group(1, 3, 4)) for found in _IN_PATH.finditer(self._markup.url.partition("?")[0]))
        stated = self._first(chain(self._in_markup("published"), self._shown("published"), filter(self._read, in_path)))
        day = self._read(stated or "")
        # Some systems state the time of their last build as both dates, while the byline keeps the true one.
        if day and day.time and (changed := self._read(self.modified or "")) and changed.date <= day.date:
            shown = self._first(text for kind, text in self._near_headline if kind == "published")
            if (earlier := self._read(shown or "")) and earlier.time and (day.time - earlier.time).days > 2:
                return shown
        return stated

    @cached_property
    def modified(self) -> str | None:
        return self._first(chain(self._in_markup("modified"), self._shown("modified")))

    def _first(self, candidates: Iterable[str]) -> str | None:
        """The first that can be read. Else the first with a year, such as 01/02/2024, which a person may settle."""
        unread = None
        for text in candidates:
            if moment := read_stated_date(text, self._language):
                if moment.date not in _PLACEHOLDERS:
                    return text
            elif (part := _DATE.search(text[:200])) and self._read(part[0]):
                return part[0]
            elif _HAS_YEAR.search(text):
                unread = unread or text
        return unread

    def _in_markup(self, kind: Kind) -> Iterator[str]:
        markup = self._markup
        yield from markup.tagged(*_FIRST_TAGS[kind])
        yield from markup.stated(_PROPERTIES[kind][0])
        yield from markup.tagged(*_OTHER_TAGS[kind])
        yield from (value for name, value in markup.tags.items() if _kind_of_tag(name) == kind)
        for name in _PROPERTIES[kind]:
            for node in markup.microdata(name):
                found = node.attributes
                yield found.get("content") or found.get("datetime") or found.get("title") or plain(node.text(), 200)
        for name in _PROPERTIES[kind][1:]:
            yield from markup.stated(name)
        if not markup.subjects:  # One stray quotation mark in a headline makes the whole script no JSON.
            broken = (text for text in markup.json_ld if _WORK_IN_TEXT.search(text))
            given = {each for text in broken for each in re.findall(rf'"{_PROPERTIES[kind][0]}"\s*:\s*"([^"]+)', text)}
            yield from given if len(given) == 1 and not markup.articles else ()

    def _shown(self, kind: Kind) -> Iterator[str]:
        near = [text for found, text in self._near_headline if found == kind]
        yield from near
        if not near and (kind == "published" or self._markup.elements["time"]):
            marked = [text for found, text in self._marked if found == kind]
            if not marked and kind == "published" and self._markup.is_article:
                marked = [text for found, text in self._marked if found is None]
            if len({moment and moment.date for moment in map(self._read, marked)}) == 1:
                yield marked[0]

    @cached_property
    def _near_headline(self) -> list[tuple[Kind, str]]:
        """Those with a label come first. Where three have none, the page is a list."""
        byline = self._markup.byline
        found = [each for lines in (byline.after, byline.before) for each in self._dates_in(lines)]
        bare = [text for kind, text in found if kind is None]
        labelled = [(kind, text) for kind, text in found if kind]
        is_a_work = self._markup.articles or not any(_NO_WORK.search(type_of(each)) for each in self._markup.things)
        return [*labelled, ("published", bare[0])] if 0 < len(set(bare)) < 3 and is_a_work else labelled

    @cached_property
    def _marked(self) -> list[tuple[Kind | None, str]]:
        """The dates that stand further off, as below the text, in elements that are marked as dates."""
        found: list[tuple[Kind | None, str]] = []
        by_class = (node for marks, node in self._markup.marked if _DATE_CLASS.search(marks))
        dated = (node for node in chain(self._markup.elements["time"][:6], by_class) if _has_date(node))
        for node in islice(dated, 10):
            is_own = _OWN_DATE_CLASS.search(marks_of(node)) or "pubdate" in node.attrs
            for kind, text in self._dates_in(lines_at(node)):
                found.append((kind or ("published" if is_own else None), text))
        return found

    def _dates_in(self, lines: list[ShownText]) -> Iterator[tuple[Kind | None, str]]:
        texts = [line.text if len(line.text) < PROSE else "…" for line in lines]
        joined, starts = "\n".join(texts), list(accumulate((len(text) + 1 for text in texts), initial=0))
        places = [(date.start(), date.end()) for date in _DATE.finditer(joined)] if _HAS_YEAR.search(joined) else []
        dated = {bisect_right(starts, start) - 1 for start, _ in places}
        # An element can give the date of a text such as "3 days ago".
        if self._markup.elements["time"]:
            places += [(starts[n],) * 2 for n, line in enumerate(lines) if n not in dated and _time_of(line.element)]
        for start, end in sorted(places)[:6]:
            element, lead = lines[bisect_right(starts, start) - 1].element, joined[max(0, start - 80) : start]
            if start == end:
                lead += re.split(r"\d", joined[start : start + 30].partition("\n")[0])[0]
            kind = next((kind for kind, label in _LABELS.items() if label.search(lead[-40:])), None)
            is_bare = start == end or (_BARE.search(lead) and _AFTER_BARE.match(joined, end))
            if (kind or (is_bare and not _ANOTHER_DATE.search(lead[-40:]))) and self._is_about_page(element):
                shown = re.sub(r"\s(?=,|(?:st|nd|rd|th)\b)", "", joined[start:end]).replace("\n", " ")
                text = exact if (exact := _time_of(element)) and self._read(exact) else shown
                if self._read(text) or re.fullmatch(r"[\d./-]+", text):
                    yield kind or _kind_by_class(element), text

    def _is_about_page(self, element: LexborNode) -> bool:
        return self._markup.byline.is_about_page(element) and not self._markup.byline.is_in_list(element)

    def _read(self, text: str) -> Moment | None:
        return read_stated_date(text, self._language)


@lru_cache(maxsize=2048)
def _kind_of_tag(name: str) -> str | None:
    return next((kind for kind, pattern in _TAG_NAMES.items() if pattern.search(name)), None)


def _time_of(element: LexborNode) -> str | None:
    for node in (element, element.parent):
        if node is not None and (value := node.attrs.get("datetime")) and _HAS_YEAR.search(value):
            return value
    return None


def _has_date(node: LexborNode) -> bool:
    return "datetime" in node.attrs or bool(_HAS_YEAR.search(node.text(strip=True)[:PROSE]))


def _kind_by_class(element: LexborNode) -> Kind | None:
    marks = marks_of(element)
    return "modified" if re.search("updated|modified", marks) and "publish" not in marks else None
