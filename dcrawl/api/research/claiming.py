"""Adding claims to a collection's ledger, withdrawing and reviewing them, and listing how they stand."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar, get_args

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.locking import locked, seal_stopped_run
from dcrawl.audit.claims import TRANSLATION, Claim, read_claims, read_withdrawals
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.evidence.claims import recording
from dcrawl.evidence.claims.claim_files import read_proposals
from dcrawl.evidence.claims.proposals import MAX_NAME, Proposal, ProposalChecker, QuoteRefused, bounded, claim_named
from dcrawl.evidence.claims.standing import NOT_COUNTED, AssessedClaim, Evidence, Review, Verdict, person
from dcrawl.evidence.claims.translations import Translation, read_translations
from dcrawl.evidence.plans import plan_of
from dcrawl.items import Row
from dcrawl.job.research import Research
from dcrawl.store.adoption import require_key
from dcrawl.store.folder import Folder
from dcrawl.store.store import Store
from dcrawl.wording import plural

__all__ = [
    "NOT_COUNTED", "AssessedClaim", "ClaimResult", "Judgement", "Proposal", "QuoteRefused", "Refusal", "Review",
    "Translation", "claim", "claim_many", "claims", "read_proposals", "review", "review_many", "withdraw",
]  # fmt: skip

MAX_CLAIMS = 5000  # in one run
_T = TypeVar("_T")


@dataclass(frozen=True)
class ClaimResult:
    """A claim as it stands after it was made, withdrawn or reviewed."""

    claim: AssessedClaim
    is_new: bool  # Doing the same thing twice adds nothing.


@dataclass(frozen=True)
class Refusal:
    """Why a proposal was not made a claim."""

    error: str
    url: str | None = None  # of a document that does not have the quote
    nearest: str | None = None  # the passage of it that is most like the quote


@dataclass(frozen=True)
class Judgement:
    """A reviewer's verdict on whether a claim's quote supports it."""

    claim: int | str  # its number or id
    verdict: Verdict
    by: str
    note: str | None = None


@storage_errors()
def claims(root: Path) -> list[AssessedClaim]:
    """With those that were withdrawn."""
    folder = existing_folder(root)
    return Evidence(folder, plan_of(folder).research).claims


def claim(root: Path, proposal: Proposal) -> ClaimResult:
    """Raises QuoteRefused unless the quote is in the document."""
    [result] = _claim(root, [proposal])
    if isinstance(result, DcrawlError):
        raise result
    return result


def claim_many(root: Path, proposals: Sequence[Proposal]) -> list[ClaimResult | Refusal]:
    """In one run, with a result for each in their order. One that is refused does not keep the others out."""
    if len(proposals) > MAX_CLAIMS:
        raise UsageError(f"one run takes at most {MAX_CLAIMS:,} claims, not {len(proposals):,}")
    return [
        Refusal(str(each), getattr(each, "url", None), getattr(each, "passage", None))
        if isinstance(each, DcrawlError)
        else each
        for each in _claim(root, proposals)
    ]


@storage_errors()
def withdraw(root: Path, name: int | str, reason: str, by: str | None = None) -> ClaimResult:
    """`name` is a claim's number or id. Its row stays in the ledger, and its number is never used again."""
    reason, by = bounded("the reason", reason), None if by is None else bounded("the name", by, MAX_NAME)
    research = plan_of(existing_folder(root)).research

    def prepare(store: Store) -> tuple[list[Row], list[tuple[str, bool]]]:
        stated = claim_named(read_claims(store.folder), name, "withdraw")
        is_new = stated.id not in read_withdrawals(store.folder)
        return [recording.withdrawal_row(stated, reason, by)] * is_new, [(stated.id, is_new)]

    return _results(root, research, add_rows(root, "withdrawal", prepare))[0]


def review(root: Path, judgement: Judgement) -> ClaimResult:
    return review_many(root, [judgement])[0]


@storage_errors()
def review_many(root: Path, judgements: Sequence[Judgement]) -> list[ClaimResult]:
    """All in one run, or none. A reviewer's later verdict on a claim takes the place of their earlier one."""
    cleaned, research = list(map(_cleaned, judgements)), plan_of(existing_folder(root)).research

    def prepare(store: Store) -> tuple[list[Row], list[tuple[str, bool]]]:
        every, rows, done = read_claims(store.folder), [], []
        named = [claim_named(every, each.claim, "review") for each in cleaned]
        assessed = _assessed(store.folder, research, [stated.id for stated in named])
        said = {(key, person(each.by)): (each.verdict, each.note) for key in assessed for each in assessed[key].reviews}
        for stated, each in zip(named, cleaned, strict=True):
            if assessed[stated.id].withdrawn:
                raise UsageError(f"claim [{stated.number}] was withdrawn, so there is nothing to review")
            is_new = said.get((stated.id, person(each.by))) != (each.verdict, each.note)
            said[stated.id, person(each.by)] = each.verdict, each.note
            rows += [recording.review_row(stated, each.verdict, each.by, each.note)] * is_new
            done.append((stated.id, is_new))
        return rows, done

    return _results(root, research, add_rows(root, "review", prepare))


def add_rows(root: Path, what: str, prepare: Callable[[Store], tuple[list[Row], _T]]) -> _T:
    """Hold the folder, and add as one run the rows that `prepare` gives. Only a new row seals a stopped run."""

    def check(store: Store) -> None:
        require_key(store.folder, f"a {what}")
        if store.migrating_from is not None:  # What is refused must not migrate the folder.
            rows, result = prepare(store)
            if not rows:
                raise _NothingToAdd(result)

    try:
        with locked(root, check=check) as store:
            rows, result = prepare(store)
            if rows:
                seal_stopped_run(store)
                recording.record(store, rows, _added(rows, what))
            return result
    except _NothingToAdd as stop:
        return stop.args[0]  # type: ignore[no-any-return]


def _added(rows: list[Row], what: str) -> str:
    counts = Counter("translation" if row.get("kind") == TRANSLATION else what for row in rows)
    listed = " and ".join(plural(count, name) for name, count in counts.items())
    return f"{listed} {'was' if len(rows) == 1 else 'were'} added"


class _NothingToAdd(Exception):
    """Leaves a folder of an earlier format as it is."""


@storage_errors()
def _claim(root: Path, proposals: Sequence[Proposal]) -> list[ClaimResult | DcrawlError]:
    plan = plan_of(existing_folder(root))
    plan.require_approval()

    def prepare(store: Store) -> tuple[list[Row], list[tuple[str, bool] | DcrawlError]]:
        checker, first = (
            ProposalChecker(store.folder, plan.research, revives=len(proposals) == 1),
            recording.last_number(store) + 1,
        )
        rows, done = list[Row](), list[tuple[str, bool] | DcrawlError]()
        is_shifted, given = False, dict[str, Translation]()
        for proposal in proposals:
            try:
                # After a refusal, the numbers are not those that the proposals' writer counted on.
                checked = checker.check(proposal, None if is_shifted else first + len(rows))
            except (QuoteRefused, UsageError) as refusal:
                done.append(refusal)
                is_shifted = True
                continue
            if checked.is_new:
                rows.append(recording.claim_row(store.folder, checked, first + len(rows)))
            if checked.proposal.translation:
                given[checked.claim_id] = Translation(checked.proposal.translation, checked.proposal.by)
            done.append((checked.claim_id, checked.is_new))
        return rows + _translation_rows(store.folder, rows, given), done

    done = add_rows(root, "claim", prepare)
    results = iter(_results(root, plan.research, [each for each in done if isinstance(each, tuple)]))
    return [next(results) if isinstance(each, tuple) else each for each in done]


def _translation_rows(folder: Folder, new_claims: list[Row], given: dict[str, Translation]) -> list[Row]:
    """A claim that the ledger has can be given a translation, or a better one, by making it again."""
    if not given:
        return []
    known, withdrawn = read_translations(folder), read_withdrawals(folder)
    due = {key for key, each in given.items() if known.get(key) != each and key not in withdrawn}
    every = (*read_claims(folder), *map(Claim, new_claims))
    return [recording.translation_row(each, given[each.id]) for each in every if each.id in due]


def _results(root: Path, research: Research | None, done: list[tuple[str, bool]]) -> list[ClaimResult]:
    assessed = _assessed(Folder(root), research, [claim_id for claim_id, _ in done]) if done else {}
    return [ClaimResult(assessed[claim_id], is_new) for claim_id, is_new in done]


def _assessed(folder: Folder, research: Research | None, ids: list[str]) -> dict[str, AssessedClaim]:
    found = {each.claim_id: each for each in Evidence(folder, research, only=set(ids)).claims}
    if lost := [claim_id for claim_id in ids if claim_id not in found]:
        raise DcrawlError(f"the quote of claim {lost[0]} cannot be proved; `dcrawl verify` says why")
    return found


def _cleaned(judgement: Judgement) -> Judgement:
    if judgement.verdict not in get_args(Verdict):
        raise UsageError(f'the verdict must be supports, partly or unsupported, not "{str(judgement.verdict)[:100]}"')
    note = bounded("the note", judgement.note) if judgement.note and judgement.note.strip() else None
    return replace(judgement, by=bounded("the reviewer's name", judgement.by, MAX_NAME), note=note)
