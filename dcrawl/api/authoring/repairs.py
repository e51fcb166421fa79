"""A repair as a person judges it: with a page before and after the change, and the job's lines that it would alter."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dcrawl.api.authoring.building import shown_page
from dcrawl.api.authoring.drafts import ChangedMeanwhile, line_changes
from dcrawl.api.authoring.pages import newest_reply, parsed
from dcrawl.api.errors import storage_errors
from dcrawl.api.repairing import Repair, repair, write_repair
from dcrawl.api.workspace.hidden_secrets import HiddenSecrets
from dcrawl.audit.quotes import id_of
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

_MOST_PAGES = 12
_MOST_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class RepairOffer:
    """What can be done about one source."""

    repair: Repair | None  # None if the source has no selectors
    digest: str  # `accept_repair` takes it, so that what is written is what was shown
    changes: list[str]  # of the job's lines
    url: str | None  # of a page that had rows, and was read again
    before: str | None  # the id of one of those rows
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
    url, before = _most_changed(Folder(job.folder), chosen) if found else (None, None)
    selectors = {}
    if isinstance(chosen, SiteSource) and found:
        selectors = {"": chosen.rows or ""} | {rule.name: rule.css or rule.xpath or "" for rule in chosen.field_rules}
        mended = (each for each in found.proposals if each.field in selectors or each.location == ("rows",))
        selectors |= {"" if each.keys is None else each.field: each.new.rpartition(" in ")[2] for each in mended}
    digest, changes = hidden.digest(hidden.text + after.text), line_changes(hidden.text, after.text)
    earlier: tuple[str | None, str | None] = (id_of(before), before["fetched_from"]) if before else (None, None)
    return RepairOffer(
        found, digest, changes, url, *earlier, job.sources.index(chosen), selectors.pop("", ""), selectors
    )


def accept_repair(file: Path, source: str, digest: str) -> None:
    offer = offer_repair(file, source)
    if offer.digest != digest or offer.repair is None:
        raise ChangedMeanwhile("the job or the collection was changed meanwhile, so nothing was written")
    write_repair(offer.repair)


def page_after(root: Path, source: str, url: str, rows: str, selectors: dict[str, str]) -> str:
    """The newest reply for a URL, as HTML that is safe to show."""
    if (reply := newest_reply(root, source, url)) is None:
        raise UsageError("the archive has no reply for this address")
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
