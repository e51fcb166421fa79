"""One fetched body, read once for everything that a site source wants from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract import charset, fields, links, walls
from dcrawl.extract.cleaning import clean_file_text, clean_text
from dcrawl.extract.metadata import read_metadata
from dcrawl.extract.sketch import Sketch, sketch
from dcrawl.extract.text import TextMode, main_text
from dcrawl.extract.traps import Landmarks, landmarks
from dcrawl.items import Block, Link, Role
from dcrawl.protocols.optouts import opt_outs, robot_directives
from dcrawl.protocols.robots import AGENT
from dcrawl.protocols.scope import Scope
from dcrawl.protocols.sitemaps import read_sitemap
from dcrawl.protocols.urls import key_of
from dcrawl.vocabulary import Flag

_PROMPT_REFRESH = 5  # seconds
_STUB = 200  # characters of text


@dataclass(frozen=True)
class PageRules:
    scope: Scope
    text: TextMode = "auto"
    spot_shells: bool = True
    next_page: str | None = None
    rows: str | None = None
    field_rules: tuple[fields.FieldRule, ...] = ()


@dataclass(slots=True)
class Page:
    media_type: str
    wall: Block | None = None
    moved_to: str | None = None  # where a page that is only a meta refresh leads
    title: str | None = None
    text: str | None = None
    language: str | None = None
    published: str | None = None
    license: str | None = None
    is_scholarly: bool = False
    opt_outs: list[str] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    rows: list[fields.PickedRow] = field(default_factory=list)
    sketch: Sketch | None = None
    landmarks: Landmarks | None = None

    @property
    def is_html(self) -> bool:
        return self.media_type in charset.HTML_TYPES


def read_page(body: bytes, url: str, headers: Mapping[str, str], rules: PageRules) -> Page:
    content_type = headers.get("content-type", "")
    page = Page(charset.media_type_of(body, content_type), language=headers.get("content-language"))
    directives = robot_directives(headers.get("x-robots-tag", ""), AGENT)
    page.opt_outs = opt_outs(directives, headers)
    if charset.is_text(page.media_type):
        characters, lossless = charset.decode(
            body, content_type, markup=page.is_html or page.media_type.endswith("xml")
        )
        if not lossless:
            page.flags.append(Flag.BAD_ENCODING)
        if page.is_html:
            _read_html(page, characters, url, directives, rules)
        else:
            page.text = clean_file_text(characters)
    if rules.text == "none":
        page.text = None
    elif page.text:
        page.sketch = sketch(page.text)
    else:
        page.flags.append(Flag.NO_TEXT)
    return page


def _read_html(page: Page, html: str, url: str, directives: set[str], rules: PageRules) -> None:
    tree = LexborHTMLParser(html)
    about = read_metadata(tree)
    base = links.base_url(tree, url)
    text = main_text(html, tree, rules.text, is_article=about.is_article)
    text = clean_text(text, indented=tree.css_first("pre") is not None)
    page.wall = walls.find_wall(tree, html, text, about, url)
    if page.wall:
        return
    found = links.references(tree)
    if about.refresh:
        seconds, reference = about.refresh
        target = rules.scope.link(reference, base)
        if target and target.key != key_of(url) and seconds <= _PROMPT_REFRESH and len(text) < _STUB:
            page.moved_to = target.url
            return
        found[reference] = True
    directives |= robot_directives(f"{about.tags.get('robots', '')},{about.tags.get(AGENT, '')}", AGENT)
    if rules.next_page or rules.field_rules:
        _apply_selectors(page, html, base, rules)
    page.links += links.judge_links(found, base, rules.scope, nofollow="nofollow" in directives)
    if rules.spot_shells and not page.rows:
        page.wall = walls.needs_browser(tree, html, text)
    page.title, page.text, page.published, page.license = about.title, text, about.published, about.license
    page.language, page.is_scholarly = about.language or page.language, about.is_scholarly
    page.opt_outs += opt_outs(directives, about.tags)
    page.landmarks = landmarks(url, about.title or "", text, found)


def _apply_selectors(page: Page, html: str, base: str, rules: PageRules) -> None:
    selector = fields.parse_for_selectors(html)
    if rules.field_rules:
        page.rows = fields.pick_rows(selector, rules.rows, rules.field_rules)
    if rules.next_page:
        following = (
            rules.scope.link(each, base, Role.NEXT_PAGE) for each in fields.next_pages(selector, rules.next_page)
        )
        page.links += filter(None, following)


def read_sitemap_links(body: bytes, url: str, scope: Scope) -> tuple[list[Link], Block | None]:
    """A sitemap's entries as judged links, and what kept it from being read whole."""
    sitemap = read_sitemap(body)
    entries = [scope.link(each, url, Role.SITEMAP_ENTRY) for each in sitemap.pages]
    entries += [scope.link(each, url, Role.SITEMAP) for each in sitemap.sitemaps]
    return list(filter(None, entries)), sitemap.problem
