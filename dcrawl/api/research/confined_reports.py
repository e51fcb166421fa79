"""Writing a collection's report without leaving the root."""

from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.research.reporting import WrittenReport, write_report
from dcrawl.api.workspace.root import Root, is_collection
from dcrawl.errors import UsageError
from dcrawl.evidence.reports.files import destination
from dcrawl.evidence.reports.report import Findings


@storage_errors()
def report_within(root: Root, collection: Path, answer: str | None, *, docx: bool, pdf: bool) -> WrittenReport:
    return write_report(
        existing_folder(collection), Findings(answer), report_home(root, collection), docx=docx, pdf=pdf
    )


def report_home(root: Root, collection: Path) -> Path:
    """Beside the collection or, if that is the root itself, in its folder `report`."""
    home = root.inside(collection / "report" if collection == root.path else destination(collection, None))
    if is_collection(home):
        raise UsageError(f"the report would go to {home}, which is another collection; ask the user to rename that")
    for earlier in home.glob("[!.]*"):  # Some are read again.
        root.inside(earlier)
    return home
