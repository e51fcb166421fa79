"""One fetched body, read once for everything that a site source wants from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser

from dcrawl.enums import BlockerType, Flag
from dcrawl.extract import block_pages, filters, links, tables
from dcrawl.extract.datasets import fields, selectors
from dcrawl.extract.files import formats
from dcrawl.extract.files.reading import Content, FileRules, Unreadable
from dcrawl.extract.files.text_files import TABLE_TYPES
from dcrawl.extract.files.writing import file_blocks, file_text
from dcrawl.extract.main_content.reading import ContentRules, main_content, tables_in
from dcrawl.extract.main_content.selection import BlockSelection
from dcrawl.extract.metadata import read_metadata
from dcrawl.extract.metadata.authors import personal_names
from dcrawl.extract.metadata.identifiers import canonical_in_header, doi_in
from dcrawl.extract.minhash import MinHash, minhash
from dcrawl.extract.structured import structured_data
from dcrawl.extract.text.blocks import TextBlock
from dcrawl.extract.text.code import without_highlighting
from dcrawl.extract.text.markdown import markdown
from dcrawl.extract.text.plain import plain_text
from dcrawl.extract.traps import Fingerprints, fingerprints
from dcrawl.items import Block, Link, Role, canonical_json
from dcrawl.protocols.decoding import decode_with_encoding
from dcrawl.protocols.media_types import HTML_TYPES, is_text
from dcrawl.protocols.optouts import RSL_LICENSE, TDM_RESERVATION, opt_outs, robot_directives
from dcrawl.protocols.robots import AGENT
from dcrawl.protocols.scope import Scope
from dcrawl.protocols.urls import in_page_encoding, key_of, origin_of, route_in, without_route
from dcrawl.spooling.body import Body
from dcrawl.spooling.lists import SpooledList

DOM_TYPE = "text/html; charset=utf-8"
_GATES = (BlockerType.CAPTCHA, BlockerType.CONSENT)  # A link on such a page may be the way through it.
_ROUTES_LEFT = "{} lead to hash routes (#/...), which are not followed; name those that you want in `urls`"
_UNMATCHED = (
    "`extract.content` selects nothing on some pages; dcrawl chose their text, and flagged them `text_uncertain`"
)
_PROMPT_REFRESH = 5  # seconds
_STUB = 200  # characters of text


@dataclass(frozen=True)
class PageRules:
    """What a source wants to have read from each page."""

    scope: Scope | None  # None if links are of no use
    text: bool = True
    markdown: bool = False
    content: ContentRules = field(default_factory=ContentRules)
    spot_shells: bool = True
    keeps_walls: bool = False
    next_page: str | None = None
    rows: str | None = None
    field_rules: tuple[fields.FieldRule, ...] = ()
    structured: bool = False
    files: FileRules = field(default_factory=FileRules)


@dataclass(slots=True)
class Page:
    """All that was read from one body: its text, metadata, links and rows, or what blocked it."""

    media_type: str
    block: Block | None = None
    moved_to: str | None = None  # where a page that is only a meta refresh leads
    wall: BlockerType | None = None  # what it would have been blocked as, had the source not kept it
    title: str | None = None
    text: str | None = None
    markdown: str | None = None
    language: str | None = None
    published: str | None = None  # Both dates are as it writes them.
    modified: str | None = None
    authors: list[str] = field(default_factory=list)
    description: str | None = None
    site_name: str | None = None
    canonical_url: str | None = None
    doi: str | None = None
    license: str | None = None
    is_scholarly: bool = False
    encoding: str = "utf-8"  # that it was served in
    was_rendered: bool = False
    page_starts: str | None = None  # These three are JSON.
    tables: str | None = None
    structured: str | None = None
    warning: str | None = None
    opt_outs: list[str] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    rows: Sequence[fields.PickedRow] = ()
    minhash: MinHash | None = None
    selection: BlockSelection | None = None
    fingerprints: Fingerprints | None = None
    offers: list[filters.Offer] = field(default_factory=list)

    @property
    def is_html(self) -> bool:
        return self.media_type in HTML_TYPES


def read_page(
    body: bytes | Body, url: str, headers: Mapping[str, str], rules: PageRules, served_in: str | None = None
) -> Page:
    content_type = headers.get("content-type", "")
    page = Page(formats.format_of(body, content_type, url), language=headers.get("content-language"))
    page.was_rendered = served_in is not None
    directives = robot_directives(headers.get("x-robots-tag", ""), AGENT)
    page.opt_outs = opt_outs(directives, headers)
    is_wanted = rules.text or rules.markdown or rules.files.tables
    try:
        if page.is_html or (is_wanted and is_text(page.media_type)):
            text = _decoded(page, body, url, content_type)
            page.encoding = served_in or page.encoding
            _read_text(page, text, url, directives, rules)
        elif is_wanted and (content := formats.read_file(body, page.media_type, rules.files)):
            _take_content(page, content, url, rules)
    except Unreadable as refusal:
        page.block = refusal.block
    except tables.TooManyCells as error:
        page.block = Block(BlockerType.TOO_LARGE, str(error))
    page.canonical_url = page.canonical_url or canonical_in_header(headers.get("link", ""), url)
    page.flags += [Flag.NOINDEX] * ("noindex" in directives)
    if not rules.text:
        page.text = page.page_starts = None
    elif page.text:
        page.minhash = minhash(page.text)
    else:
        page.flags.append(Flag.NO_TEXT)
    return page


def read_rendered(dom: bytes | Body, url: str, headers: Mapping[str, str], served_in: str, rules: PageRules) -> Page:
    """A page as a browser left it. Its links still go by the encoding that it was served in."""
    return read_page(dom, url, {**headers, "content-type": DOM_TYPE}, rules, served_in)


def read_blocks(
    body: bytes | Body, url: str, headers: Mapping[str, str], rules: PageRules
) -> tuple[list[TextBlock], str]:
    """A body's main blocks, and the address against which their links are made absolute.

    Raises Unreadable and TooManyCells.
    """
    content_type = headers.get("content-type", "")
    page = Page(formats.format_of(body, content_type, url))
    if not is_text(page.media_type):
        content = formats.read_file(body, page.media_type, rules.files)
        return file_blocks(content) if content else [], url
    text = _decoded(page, body, url, content_type)
    if not page.is_html:
        return file_blocks(formats.read_text_file(text, page.media_type, url, rules.files)), url
    tree = LexborHTMLParser(without_highlighting(text))
    return main_content(tree, rules.content).blocks, links.base_url(tree, url)


def _decoded(page: Page, body: bytes | Body, url: str, content_type: str) -> str:
    is_markup = page.is_html or page.media_type.endswith("xml")
    decoded, page.encoding = decode_with_encoding(bytes(body), content_type, url=url, markup=is_markup)
    if decoded.is_doubtful:
        page.flags.append(Flag.BAD_ENCODING)
    return decoded.text


def _read_text(page: Page, characters: str, url: str, directives: set[str], rules: PageRules) -> None:
    if page.is_html:
        _read_html(page, characters, url, directives, rules)
        return
    _take_content(page, formats.read_text_file(characters, page.media_type, url, rules.files), url, rules)


def _take_content(page: Page, content: Content, url: str, rules: PageRules) -> None:
    page.text, starts = file_text(content)
    page.markdown = markdown(file_blocks(content), url) if rules.markdown else None
    page.page_starts = None if starts is None else canonical_json(starts)
    page.title, page.published, page.language = content.title, content.published, content.language or page.language
    page.authors, page.description = content.accounts or personal_names(content.authors), content.description
    page.site_name, page.canonical_url = content.site_name, content.canonical_url
    page.modified, page.doi = content.modified, doi_in(content.doi)
    if rules.files.tables and (not content.source or page.media_type in TABLE_TYPES):
        page.tables = canonical_json(content.tables)
    page.flags += dict.fromkeys(content.flags)
    page.opt_outs += [TDM_RESERVATION] * content.reserves_tdm
    page.warning = content.warning


def _read_html(page: Page, html: str, url: str, directives: set[str], rules: PageRules) -> None:
    tree = LexborHTMLParser(without_highlighting(html))
    about = read_metadata(tree, url)
    base = links.base_url(tree, url)
    main = main_content(tree, rules.content)
    text = plain_text(main.blocks)
    _take_block(page, block_pages.find_block_page(tree, html, text, about, url), rules)
    if page.block:
        return
    directives |= robot_directives(f"{about.tags.get('robots', '')},{about.tags.get(AGENT, '')}", AGENT)
    if rules.scope and page.wall not in _GATES:
        found = links.references(tree, page.encoding)
        if about.refresh:
            seconds, reference = about.refresh[0], in_page_encoding(about.refresh[1], page.encoding)
            target = rules.scope.link(reference, base)
            if target and target.key != key_of(without_route(url)) and seconds <= _PROMPT_REFRESH and len(text) < _STUB:
                page.moved_to = target.url
                return
            found[reference] = True
        if rules.next_page or rules.field_rules:
            _apply_selectors(page, html, base, rules, rules.scope)
        page.links += links.judge_links(found, base, rules.scope, nofollow="nofollow" in directives)
        if not route_in(url) and links.has_routes(tree):
            page.warning = _ROUTES_LEFT.format(f"links on {origin_of(url)}")
        page.offers = filters.offers_in(url, page.links)
        page.fingerprints = fingerprints(url, about.title or "", text, found)
    if rules.spot_shells and not (page.rows or page.wall):
        _take_block(page, block_pages.needs_browser(tree, html, text, was_rendered=page.was_rendered), rules)
    page.title, page.text, page.published, page.license = about.title, text, about.published, about.license
    page.markdown = markdown(main.blocks, base) if rules.markdown else None
    page.selection = main.selection
    page.flags += [Flag.TEXT_UNCERTAIN] * (main.is_uncertain and (rules.text or rules.markdown))
    page.warning = page.warning or (_UNMATCHED if main.is_unmatched else None)
    page.language, page.is_scholarly = about.language or page.language, about.is_scholarly
    page.authors, page.description, page.site_name = about.authors, about.description, about.site_name
    page.canonical_url, page.modified, page.doi = about.canonical_url, about.modified, about.doi
    page.opt_outs += opt_outs(directives, about.tags) + [RSL_LICENSE] * about.has_rsl_license
    page.tables = canonical_json(tables_in(tree)) if rules.files.tables else None
    page.structured = structured_data(html, tree, base) if rules.structured else None


def _take_block(page: Page, block: Block | None, rules: PageRules) -> None:
    if block and rules.keeps_walls and block.type is not BlockerType.NEEDS_BROWSER:
        page.wall = block.type
        page.flags.append(Flag.WALL)
    else:
        page.block = block


def _apply_selectors(page: Page, html: str, base: str, rules: PageRules, scope: Scope) -> None:
    selector = selectors.parse_for_selectors(html)
    if rules.field_rules:
        in_encoding = (rule.in_encoding(page.encoding) for rule in rules.field_rules)
        page.rows = SpooledList(fields.pick_rows(selector, rules.rows, tuple(in_encoding), base))
    if rules.next_page:
        references = [in_page_encoding(each, page.encoding) for each in selectors.next_pages(selector, rules.next_page)]
        if any(route_in(each) not in ("", "#/") for each in references):
            page.warning = _ROUTES_LEFT.format("the `next_page` links")
        following = (scope.link(each, base, Role.NEXT_PAGE) for each in map(without_route, references) if each)
        page.links += filter(None, following)
