"""Adding a claim to a collection's ledger."""

from dataclasses import dataclass
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.locking import locked, seal_stopped_run
from dcrawl.audit.claims import Claim
from dcrawl.evidence.claiming import Proposal, QuoteRefused, add_claim, check_proposal, fit_to_plan
from dcrawl.evidence.plans import plan_of
from dcrawl.store.adoption import require_key
from dcrawl.store.store import Store

__all__ = ["Claim", "ClaimResult", "Proposal", "QuoteRefused", "claim"]


@dataclass(frozen=True)
class ClaimResult:
    """A claim that is in the ledger."""

    claim: Claim
    is_new: bool  # Making the same one twice adds nothing.


@storage_errors()
def claim(root: Path, proposal: Proposal) -> ClaimResult:
    """Raises QuoteRefused unless the quote is in the document. Only a new claim seals a stopped run."""
    folder = existing_folder(root)
    proposal = fit_to_plan(plan_of(folder), proposal)

    def check(store: Store) -> None:
        require_key(store.folder, "a claim")
        if store.migrating_from is not None:  # A claim that is refused must not migrate the folder.
            check_proposal(store.folder, proposal)

    with locked(folder.root, check=check) as store:
        checked = check_proposal(store.folder, proposal)
        if checked.existing:
            return ClaimResult(checked.existing, is_new=False)
        seal_stopped_run(store)
        return ClaimResult(add_claim(store, checked), is_new=True)
