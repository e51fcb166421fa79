"""The selectors that an HTML element answers to, each with how likely a redesign is to break it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any, NamedTuple

from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.datasets.selectors import node_text

Element = Any  # lxml's

_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
_QUOTABLE = re.compile(r"[\w :./#+()-]{1,48}")
_MEANING = ("itemprop", "itemtype", "property", "name", "rel", "role", "type", "aria-label", "aria-current", "headers")
_HOOK = re.compile(
    r"property|rel|data-(?:\w+-)?(?:test|qa|cy|e2e|auto\w*|ui|slot|component|role|hook|field|label|element|selector|js)"
    r"(?:-?(?:id|name|type))?"
)
_FLAGS = ("true", "false", "noopener", "noopener noreferrer", "nofollow")
_MEANINGFUL_TAGS = frozenset("h1 h2 h3 h4 h5 h6 time address article img a ins del data tbody".split())
_UTILITY = re.compile(
    r"(?:[mp][trblxyse]?|w|h|d|z|g|col|gap|bg|font|border|flex|grid|justify|align|items|leading|tracking|rounded|shadow"
    r"|space|min|max|overflow|float|pull|opacity|cursor|is|has|no|fa|u|size|object|line|color|normal|whitespace|aspect|order)-.+"
    r"|text-(?:\d?x+[sl]|sm|md|lg|base|center|left|right|black|white|muted|\w+-\d+)|uppercase|underline|border"
    r"|flex|grid|row|col|block|relative|absolute|hidden|clearfix|container|wrapper|wrap|inner|group"
    r"|odd|even|first|last|small|large|bold|truncate|left|right|new|featured|(?:on-?)?sale|(?:in-?|out-?of-?)stock"
)
_GENERATED = re.compile(r"(?:css|sc|jsx|svelte|astro|emotion|ng|v|data-v|data-astro)-.+|[_a-zA-Z]{1,2}\d*")
_RANDOM = re.compile(r"\d[a-zA-Z]|\d\d|[a-z][A-Z].?(?:[A-Z]|$)|[A-Z]{2}[a-z]|[b-df-hj-np-tv-xz]{5}|^[a-zA-Z]{0,4}\d$")
_MODULE_CLASS = re.compile(r"([A-Z][A-Za-z]+_[A-Za-z]+__)[\w-]{5}")
POSITION_WORDS = frozenset("index idx position pos rank ranking order ordinal counter seq sequence nth slot".split())
_FRAGILE = 7.0
_BARE_TAG = 7.4  # A class that goes raises an alert; a tag may come to match something else, which raises none.
_MOST_ANCESTORS = 5


class SelectorPair(NamedTuple):
    """One selector in both languages. The greater its cost, the less it is likely to last."""

    css: str
    xpath: str
    cost: float

    def then(self, combinator: str, other: "SelectorPair", cost: float) -> "SelectorPair":
        step = {" ": "//{}", " > ": "/{}", " + ": "/following-sibling::{}[1]"}[combinator].format(other.xpath)
        return SelectorPair(self.css + combinator + other.css, self.xpath + step, cost)


def classes_of(element: Element) -> list[str]:
    return [name for name in (element.get("class") or "").split() if _NAME.fullmatch(name)]


@lru_cache(maxsize=8192)
def stable_part(name: str) -> str:
    """A class or id, or as much of its start as a build tool or a database did not make up."""
    if module := _MODULE_CLASS.fullmatch(name):
        return module[1]
    if _GENERATED.fullmatch(name) and name != "id":
        return ""
    made_up = next((part for part in re.finditer(r"[^_-]+", name) if _RANDOM.search(part[0])), None)
    start = name[: made_up.start()] if made_up else name
    return start if len(start) > 3 or not made_up else ""


def words_in(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def names_of(element: Element) -> list[str]:
    """What the markup calls an element, the most telling first."""
    stated = [
        value
        for name, value in element.items()
        if (name in ("itemprop", "name") or _HOOK.fullmatch(name))
        and name != "rel"
        and value not in _FLAGS
        and _NAME.fullmatch(value)
    ]
    classes = [name for name in classes_of(element) if not _UTILITY.fullmatch(name)]
    names = (stable_part(name) for name in (*stated, *classes, element.get("id") or ""))
    return list(filter(None, names))


def text_of(element: Element) -> str:
    return clean_line(node_text(element)) or ""


def label_of(element: Element) -> str:
    """The caption before it, or over its column."""
    parent, before = element.getparent(), _before(element)
    if before is not None and (before.tag in ("dt", "th", "label") or _short_text(before).endswith(":")):
        return _short_text(before)
    if element.tag == "td" and (table := next(element.iterancestors("table"), None)) is not None:
        heads = table.xpath("(./thead/tr | ./tr | ./tbody/tr)[th and not(td)][1]/th")
        cells = parent.xpath("./th | ./td")
        return _short_text(heads[cells.index(element)]) if len(heads) == len(cells) else ""
    if parent is None:
        return ""
    lead = clean_line(parent.text if before is None else before.tail) or ""
    return lead if len(lead) <= 30 else ""


def lineage(element: Element, row: Element) -> list[Element]:
    """The element and its ancestors below the row, innermost first."""
    return list(takewhile(lambda each: each is not row, (element, *element.iterancestors())))


def form_of(element: Element) -> str:
    """What an element has in common with those that play its part in other rows."""
    return ".".join([element.tag, *(name for name in classes_of(element) if not re.search(r"[-_]\d+$", name))])


def is_struck_out(element: Element, row: Element, struck_classes: frozenset[str], *, with_content: bool) -> bool:
    return any(
        each.tag in ("del", "s", "strike")
        or re.search("line-through|strike-?through", f"{each.get('style')} {each.get('class')}")
        or not struck_classes.isdisjoint(classes_of(each))
        for each in (*lineage(element, row), *(element.iterdescendants("*") if with_content else ()))
    )


def struck_classes(root: Element) -> frozenset[str]:
    """Those that the page's own styles draw a line through."""
    rules = (rule.rpartition("{") for style in root.iter("style") for rule in (style.text or "").split("}"))
    selectors = (selector for selector, _, body in rules if "line-through" in body)
    return frozenset(name for selector in selectors for name in re.findall(r"\.([\w-]+)\s*(?:,|$)", selector))


def own_selections(element: Element) -> list[SelectorPair]:
    """By the element's own tag and attributes, the cheapest first."""
    return sorted(_own_selections(element), key=lambda each: each.cost)


def selections(element: Element, scope: Element) -> list[SelectorPair]:
    """Those that may pick an element out of its scope, the cheapest first."""
    own = own_selections(element)
    found = [*own, *_qualified(element, own), *_by_label(element, own)]
    plain = [*own[:2], *(each for each in own[2:] if each.css == element.tag)]
    for distance, ancestor in enumerate(
        islice(element.iterancestors(), _MOST_ANCESTORS) if element is not scope else ()
    ):
        outers = own_selections(ancestor)
        for outer in [*outers[:2], *(each for each in outers[2:] if each.css == ancestor.tag)]:
            for inner in plain:
                cost = _joint_cost(outer, inner) + distance / 4
                found += [] if ancestor is scope else [outer.then(" ", inner, cost)]
                found += [] if distance else [outer.then(" > ", inner, cost + 0.2)]
            if distance <= 1:
                steps = [element] if not distance else [element.getparent(), element]
                found += _by_position(outer, steps, plain[0])
        if ancestor is scope:
            break
    return sorted(dict.fromkeys(found), key=lambda each: each.cost)


def _own_selections(element: Element) -> Iterator[SelectorPair]:
    tag = _tag(element)
    yield SelectorPair(tag, tag, 4.2 if tag == "a" else 3.5 if tag in _MEANINGFUL_TAGS else _BARE_TAG)
    for name, value in element.items():
        is_data = name.startswith("data-") and bool(_NAME.fullmatch(name)) and not _GENERATED.fullmatch(name)
        if (
            (is_data or name in _MEANING)
            and value not in _FLAGS
            and _QUOTABLE.fullmatch(value)
            and stable_part(value) == value
        ):
            # Other data attributes may hold a row's own value, such as its colour.
            cost = 0.0 if name.startswith("item") else 1.0 if _HOOK.fullmatch(name) else _FRAGILE if is_data else 3.0
            prefix = tag if name in ("type", "name", "rel") else ""
            yield SelectorPair(f'{prefix}[{name}="{value}"]', f"{prefix or '*'}[@{name}='{value}']", cost)
        if is_data or name in ("itemscope", "datetime"):
            yield SelectorPair(f"[{name}]", f"*[@{name}]", 6.8 if POSITION_WORDS.intersection(words_in(name)) else 3.2)
    if _NAME.fullmatch(name := element.get("id") or "") and (stable_part(name) == name or name.startswith("__")):
        yield SelectorPair(f"#{name}", f"*[@id='{name}']", 1.5)
    for place, name in enumerate(classes_of(element)[:8]):
        stable = stable_part(name)
        cost = _FRAGILE if stable != name else 6.5 if _UTILITY.fullmatch(name) else 2.5 if "--" in name else 2.0
        yield SelectorPair(f".{name}", f"*[{_has_class(name)}]", cost + place / 100)
        if stable and stable != name and not _UTILITY.fullmatch(name):
            yield SelectorPair(f'[class*="{stable}"]', f"*[contains(@class, '{stable}')]", 3.0)


def _qualified(element: Element, own: list[SelectorPair]) -> Iterator[SelectorPair]:
    """Narrower forms, for an element that shares its name with another."""
    tag = _tag(element)
    for each in own[:3]:
        if each.css[0] in ".[":
            yield SelectorPair(tag + each.css, tag + each.xpath[1:], each.cost + 0.3)
    best = own[0]
    yield SelectorPair(":not(del):not(s)", "*[not(self::del or self::s)]", 0).then(" > ", best, best.cost + 1.5)
    for sibling in islice(element.itersiblings(element.tag, preceding=True), 1):
        for name in [name for name in classes_of(sibling) if name not in classes_of(element)][:2]:
            cost = max(best.cost, 2.0 if stable_part(name) == name else _FRAGILE) + 1.5
            yield SelectorPair(f"{best.css}:not(.{name})", f"{best.xpath}[not({_has_class(name)})]", cost)


def _by_label(element: Element, own: list[SelectorPair]) -> Iterator[SelectorPair]:
    for captioned in (element, element.getparent()):
        before = None if captioned is None else _before(captioned)
        if before is not None and _QUOTABLE.fullmatch(label := _short_text(before)) and not re.search(r"\d", label):
            cost = 2.8 if label == label_of(captioned) else 7.5
            caption = SelectorPair(
                f'{_tag(before)}:contains("{label}")', f"{_tag(before)}[normalize-space()='{label}']", 0
            )
            value = caption.then(" + ", SelectorPair(_tag(captioned), _tag(captioned), 0), cost)
            yield value if captioned is element else value.then(" ", own[0], cost + 0.5)
    parent = element.getparent()
    if parent is not None and _QUOTABLE.fullmatch(label := label_of(element)) and label == clean_line(parent.text):
        holder = SelectorPair(f'{_tag(parent)}:contains("{label}")', f"{_tag(parent)}[contains(text(), '{label}')]", 0)
        yield holder.then(" > ", own[0], 3.8)


def _by_position(outer: SelectorPair, steps: list[Element], own: SelectorPair) -> Iterator[SelectorPair]:
    counted = outer
    for element in steps:
        tag, place = _tag(element), 1 + sum(1 for _ in element.itersiblings(element.tag, preceding=True))
        step = SelectorPair(f"{tag}:nth-of-type({place})", f"{tag}[{place}]", 0)
        counted = counted.then(" > ", step, 8 + len(steps) + outer.cost / 10)
        if element.tag == "td":
            yield step._replace(cost=8.0) if element is steps[-1] else step.then(" ", own, 8.2)
    yield counted
    if len(steps) == 1 and next(steps[0].itersiblings("*"), None) is None:
        last = SelectorPair(f"{own.css}:last-child", f"{own.xpath}[not(following-sibling::*)]", 0)
        yield outer.then(" > ", last, 9.5 + outer.cost / 10)


def _joint_cost(outer: SelectorPair, inner: SelectorPair) -> float:
    """A bare tag takes its meaning from what it is joined to."""
    named = [each.cost for each in (outer, inner) if not each.css.isalnum()]
    return max(named) + 1.0 + (3 - len(named)) * 0.4 if named else (outer.cost + inner.cost) / 2 + 1


def _tag(element: Element) -> str:
    return str(element.tag) if _NAME.fullmatch(element.tag) else "*"


def _has_class(name: str) -> str:
    return f"contains(concat(' ', normalize-space(@class), ' '), ' {name} ')"


def _before(element: Element) -> Element | None:
    return next(element.itersiblings("*", preceding=True), None)


def _short_text(element: Element) -> str:
    text = text_of(element) if len(element) < 4 else ""
    return text if len(text) <= 30 else ""
