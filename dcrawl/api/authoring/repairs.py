"""A repair as a person judges it: with a page before and after the change, and the job's lines that it would alter."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dcrawl.api.authoring.building import shown_page
from dcrawl.api.authoring.drafts import ChangedMeanwhile, line_changes
from dcrawl.api.authoring.pages import first_urls, parsed, versions_of
from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.repairing import Repair, repair, write_repair
from dcrawl.api.workspace.hidden_secrets import HiddenSecrets
from dcrawl.audit.quotes import id_of
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.audit.repair.proposals import has_selectors
from dcrawl.audit.repair.samples import sample_of
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.extract.datasets.fields import pick_rows
from dcrawl.extract.inert.markup import inert_page
from dcrawl.extract.inert.outlines import outline_tree, read_exactly, text_tree
from dcrawl.items import Row
from dcrawl.job.editing import edited
from dcrawl.job.job_file import read_job_text
from dcrawl.job.loading import load_job, select_sources
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.site import SiteSource
from dcrawl.protocols.decoding import decode
from dcrawl.store.folder import Folder
from dcrawl.store.warc.replies import ArchivedReply
from dcrawl.tables import URLS

_MOST_PAGES = 12
_MOST_VERSIONS = 10
_MOST_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class RepairOffer:
    """What can be done about one source."""

    repair: Repair | None  # None if the source has no selectors
    digest: str  # `accept_repair` takes it, so that what is written is what was shown
    changes: list[str]  # of the job's lines
    url: str | None  # of a page that was read again, with any secret hidden
    page: str  # names that page to `compared_page`
    before: str | None  # the id of a row that was read before the change, if the source has rows
    before_url: str | None
    index: int  # of the source in the job
    rows: str  # This and `selectors` are as they would be after the repair.
    selectors: dict[str, str]


@storage_errors()
def offer_repair(file: Path, source: str) -> RepairOffer:
    """Nothing is written, and none of the job's code is loaded."""
    hidden = HiddenSecrets(read_job_text(file), file)
    try:
        job = load_job(file, needs_secrets=False)
        [chosen] = select_sources(job, source)
        found = repair(file, source) if has_selectors(chosen) else None
        after = HiddenSecrets(edited(found.text, found.edits, file), file) if found and found.edits else hidden
    except DcrawlError as error:
        raise UsageError(hidden.mask(str(error))) from None
    folder = existing_folder(job.folder)
    url, before = _most_changed(folder, chosen) if found else (None, None)
    url = url or _most_rewritten(folder, source)
    selectors = {}
    if isinstance(chosen, SiteSource) and found:
        selectors = {"": chosen.rows or ""} | {rule.name: rule.css or rule.xpath or "" for rule in chosen.field_rules}
        mended = (each for each in found.proposals if each.field in selectors or each.location == ("rows",))
        selectors |= {"" if each.keys is None else each.field: each.new.rpartition(" in ")[2] for each in mended}
    digest, changes = hidden.digest(hidden.text + after.text), line_changes(hidden.text, after.text)

    def shown(address: str | None) -> str | None:
        return address and hidden.mask(HiddenSecrets(address, file).text)

    return RepairOffer(
        found,
        digest,
        changes,
        url=shown(url),
        page=hidden.digest(url or ""),
        before=id_of(before) if before else None,
        before_url=shown(before["fetched_from"] if before else url),
        index=job.sources.index(chosen),
        rows=selectors.pop("", ""),
        selectors=selectors,
    )


def accept_repair(file: Path, source: str, digest: str) -> None:
    offer = offer_repair(file, source)
    if offer.digest != digest or offer.repair is None:
        raise ChangedMeanwhile("the job or the collection was changed meanwhile, so nothing was written")
    write_repair(offer.repair)


@storage_errors()
def compared_page(file: Path, source: str, name: str, rows: str, selectors: dict[str, str], *, is_before: bool) -> str:
    """An offer's page as it is now, or as it was before it last changed, as HTML that is safe to show."""
    folder, hidden = existing_folder(load_job(file, needs_secrets=False).folder), HiddenSecrets("", file)
    refuse_half_redacted(folder)
    asked = (row["url"] for row in folder.rows(URLS.name, ("source", "url")) if row["source"] == source)
    url = next((each for each in asked if hidden.digest(each) == name), "")
    if (reply := _two_versions(folder, source, url)[is_before]) is None:
        raise UsageError("the archive has no such version of this page")
    if page := parsed(reply):
        return shown_page(page, rows, selectors)
    text = decode(reply.body, reply.content_type).text[:_MOST_CHARACTERS]
    with suppress(ValueError, RecursionError):
        return inert_page(outline_tree(read_exactly(text), None, {}, {})[0])
    return inert_page(text_tree("The archived reply.", [text]))


def _most_changed(folder: Folder, source: Source) -> tuple[str | None, Row | None]:
    """Where only some pages were redesigned, it is one of those."""
    sample = sample_of(folder, source.name, _MOST_PAGES, is_site=isinstance(source, SiteSource))
    known = {row["fetched_from"]: row for row in reversed(sample.rows)}

    def share_read(reply: ArchivedReply) -> float:
        if not (isinstance(source, SiteSource) and (page := parsed(reply))):
            return 1
        picked = pick_rows(page.node, source.rows, source.field_rules, page.base)
        values = [value is not None for row in picked for value in row.values.values()]
        return sum(values) / max(len(values), 1)

    reply = min(sample.newest, key=lambda each: (each.url not in known, share_read(each), each.url), default=None)
    return (reply.url, known.get(reply.url) or next(iter(known.values()), None)) if reply else (None, None)


def _most_rewritten(folder: Folder, source: str) -> str | None:
    """For a source with no rows to go by: of its first pages, the one whose length has changed most."""
    pairs = {url: _two_versions(folder, source, url) for url in first_urls(folder, source)}
    changes = {url: abs(len(new.body) - len(old.body)) for url, (new, old) in pairs.items() if new and old}
    return max(changes, key=changes.__getitem__, default=None)


def _two_versions(folder: Folder, source: str, url: str) -> tuple[ArchivedReply | None, ArchivedReply | None]:
    versions = islice(versions_of(folder, source, url), _MOST_VERSIONS)
    newest = next(versions, None)
    return newest, next((each for each in versions if each and newest and each.body != newest.body), None)
