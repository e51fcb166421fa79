"""The page or file that a row came from, as HTML that is safe to show."""

from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.audit.documents.archived import ArchivedDocuments, BodyUnavailable
from dcrawl.audit.documents.lookup import row_named
from dcrawl.audit.quotes import url_of
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.errors import DcrawlError
from dcrawl.extract.datasets.selectors import NestedTooDeeply, parse_for_selectors
from dcrawl.extract.inert.markup import Highlights, inert_page
from dcrawl.protocols.decoding import decode


@storage_errors()
def archived_page(root: Path, doc: str, *, quote: str = "") -> str:
    """`doc` is the id of a document or record, or a URL. A `quote` is highlighted."""
    folder = existing_folder(root)
    refuse_half_redacted(folder)
    row, archive = row_named(folder, doc), ArchivedDocuments(folder)
    try:
        reply = archive.original(row)
        page = parse_for_selectors(
            decode(bytes(reply.body), reply.headers.get("content-type", ""), url=url_of(row), markup=True)[0]
        )
    except (BodyUnavailable, NestedTooDeeply) as error:
        raise DcrawlError(f"cannot show {url_of(row)}: {error}") from None
    return archive.secrets(row).mask(inert_page(page.root, Highlights(phrase=quote)))
