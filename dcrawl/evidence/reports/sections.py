"""A report's sections, as the blocks that all its forms share."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from dcrawl.evidence.claims.addresses import public_name, without_emails, without_personal
from dcrawl.evidence.claims.sources import CitedSource
from dcrawl.evidence.claims.standing import NOT_COUNTED, AssessedClaim
from dcrawl.evidence.reports.document import Node, Piece, Style, citation, claim_anchor
from dcrawl.evidence.reports.report import Report
from dcrawl.version import VERSION

Text = str | Piece
_VERDICTS = {"supports": "supported", "partly": "partly supported", "unsupported": "unsupported"}
_MOST_AUTHORS = 6
_LIMITS = (
    "Each quote was found in its archived source. dcrawl compares words, and understands none: whether a quote "
    "supports its claim, whether a statement follows from its claims, and whether the source is right, is for the "
    "reader to judge."
)


def document_of(report: Report) -> list[Node]:
    gate, evidence = report.gate, report.gate.evidence
    source_of = {number: source for source in evidence.sources for number in source.claims}
    conflicts = (
        _paragraph(citation(later.n), f" “{later.claim}” contradicts ", citation(earlier.n), f" “{earlier.claim}”")
        for earlier, later in evidence.conflicts
    )
    unsupported = (_paragraph(f"“{each.statement}”: {each.cause}.") for each in report.unsupported if report.answer)
    uncounted = [_claim(claim, source_of.get(claim.n)) for claim in evidence.claims if not claim.is_counted]
    checks = ([[name], [f"{check.score} of 2"], [check.reason]] for name, check in gate.checks.items())
    return [
        *_opening(report),
        *_section("Answer", _answer(report), "This report has no written answer."),
        *_section("Unsupported statements", _list(unsupported)),
        *_section("Best passages", _passages(report)),
        *_section("Conflicts", _list(conflicts), "None was recorded."),
        *_section("Gaps", _gaps(report)),
        *_section("Uncertainty", _list(map(_paragraph, report.uncertainty)), "None was recorded."),
        *_section("Evidence", [_claim(claim, source_of[claim.n]) for claim in report.claims], "None."),
        *_section("Claims that are not counted", uncounted),
        *_section("Sources", map(_source, evidence.sources), "None is quoted."),
        *_section("Failed operations", _list(_failures(report)), "None."),
        *_section("Gate", [_table(["Check", "Score", "Reason"], checks)]),
        *(_paragraph(f"Not checked: {note}.", role="soft") for note in gate.verification.not_checked),
        _paragraph(f"{_LIMITS} Written by dcrawl {VERSION}.", role="soft closing"),
    ]


def _opening(report: Report) -> Iterator[Node]:
    gate, research, approval = report.gate, report.gate.plan.research, report.gate.plan.approval
    if not gate.passed:
        warning = "This report is incomplete. It" if gate.rounds.is_spent else "This report"
        line = _paragraph(_styled(f"{warning} has not passed the gate:", "strong"), f" {gate.verdict}.")
        yield Node("quote", children=[line], role="outcome failed")
    yield Node("heading", [Piece(report.title)], number=1)
    if research and research.constraints:
        yield _paragraph(f"Constraints: {'; '.join(research.constraints)}", role="soft")
    facts = (
        [f"Plan: {research.profile}, {'with' if research.require_review else 'without'} required review."]
        if research
        else []
    )
    facts += [f"Approved by {public_name(approval.by)} on {approval.at[:10]}."] if approval else []
    facts += [f"Rounds of revision: {gate.rounds.used} of {gate.rounds.allowed}."] * bool(gate.rounds.used)
    reviewed = sum(any(not review.is_by_author for review in claim.reviews) for claim in report.claims)
    if report.claims:
        facts.append(f"Claims reviewed by someone other than their author: {reviewed:,} of {len(report.claims):,}.")
    yield from [_paragraph(" ".join(facts), role="soft")] * bool(facts)
    passed = f" It passed the gate with {gate.verdict}." * gate.passed
    yield _paragraph(
        "Outcome: ", _styled(report.outcome, "strong"), f", {report.reason}.{passed}", role=f"outcome {report.outcome}"
    )


def _answer(report: Report) -> Iterator[Node]:
    if report.answer_fault:
        yield _paragraph(f"The answer was left out, as {report.answer_fault}.")
    elif report.answer:
        body = report.answer.body
        first, *rest = body.children
        body = replace(
            body, children=rest if first.kind == "heading" and first.text in ("Answer", report.title) else body.children
        )
        top = min((block.number or 1 for block in body.walk() if block.kind == "heading"), default=1)
        yield _demoted(body, 3 - top)


def _demoted(block: Node, levels: int) -> Node:
    """So that no heading of the answer looks like one of the report's own."""
    number = min((block.number or 1) + levels, 6) if block.kind == "heading" else block.number
    return replace(block, number=number, children=[_demoted(child, levels) for child in block.children])


def _passages(report: Report) -> Iterator[Node]:
    if report.passages:
        yield _paragraph("Ranked by the question's words. Nobody has judged whether they answer it.", role="soft")
    for hit in report.passages:
        title = f"{without_emails(hit.title)} · " if hit.title else ""
        origin = _paragraph(title, _link(without_personal(hit.url)), " · ", _styled(hit.doc_id, "code"), role="soft")
        quoted = Node("quote", children=[_paragraph(without_emails(hit.passage))])
        yield Node("group", children=[quoted, origin], role="item")


def _gaps(report: Report) -> Iterator[Node]:
    yield from _list(map(_paragraph, report.gaps)) or [_paragraph("None.")]
    rows: list[list[list[Text]]] = [
        [
            [f"{each.part.id}: " * (each.part.id != each.part.question) + each.part.question],
            [each.status],
            [str(each.sources)],
            [str(each.part.min_sources)],
            _citations(claim.n for claim in each.claims),
        ]
        for each in report.gate.coverage
    ]
    yield from [_table(["Sub-question", "Coverage", "Sources", "Needed", "Claims"], rows)] * bool(rows)


def _claim(claim: AssessedClaim, source: CitedSource | None) -> Node:
    """What was withdrawn is not printed again."""
    number = _styled(f"[{claim.n}]", "strong")
    if source is None:
        parts = [_paragraph(number, f" Withdrawn: {claim.withdrawn}")]
    else:
        remarks = [f"Contradicted by [{other}]." for other in claim.contradicted_by]
        remarks += [f"Its source is {warning.lower()}." for warning in source.warnings]
        remarks += [] if claim.is_counted else [f"It {NOT_COUNTED[claim.standing]}."]
        sentence = _paragraph(claim.before, _styled(claim.quote, "mark"), claim.after)
        filing = f"{claim.question}: {claim.criterion}" if claim.criterion else claim.question
        about = [
            filing,
            claim.by and f"by {public_name(claim.by)}",
            claim.confidence and f"{claim.confidence} confidence",
        ]
        title = f"{source.id}: {_cut(source.title)}" if source.title else source.id
        parts = [
            _paragraph(number, f" {claim.claim}", *(each for text in remarks for each in (" ", _styled(text, "flag")))),
            Node("quote", children=[*[_paragraph(claim.columns or "", role="soft")] * bool(claim.columns), sentence]),
            *_translation(claim),
            _paragraph(
                f"{title} · ",
                _link(claim.url),
                *(f" · {each}" for each in about if each),
                " · ",
                _styled(claim.claim_id, "code"),
                role="soft",
            ),
            _paragraph(" ".join(_reviews(claim)) or "Not reviewed.", role="soft"),
        ]
    return Node("group", children=parts, role="item", anchor=claim_anchor(claim.n))


def _translation(claim: AssessedClaim) -> Iterator[Node]:
    """Outside the quotation, so that nobody takes it for the source's words."""
    if translation := claim.translation:
        doubt = claim.translation_warning
        warning: list[Text] = [" ", _styled(f"Warning: {doubt}.", "flag")] if doubt else []
        yield _paragraph(_styled(f"{translation.label}:", "em"), " ", translation.text, *warning)


def _reviews(claim: AssessedClaim) -> Iterator[str]:
    for review in claim.reviews:
        who = public_name(review.by) + (", its author," if review.is_by_author else "")
        yield f"Reviewed by {who} as {_VERDICTS[review.verdict]}" + (f": “{review.note}”" if review.note else ".")
    if claim.reviews and not claim.by:
        yield "Its author is not named."


def _source(source: CitedSource) -> Node:
    authors = ", ".join(source.authors[:_MOST_AUTHORS]) + " and others" * (len(source.authors) > _MOST_AUTHORS)
    named = "".join(f"{_cut(each)} · " for each in (source.title, authors, source.published) if each)
    flags = (each for warning in source.warnings for each in (" ", _styled(f"{warning}.", "flag")))
    parts = [
        _paragraph(
            _styled(source.id, "strong"), *flags, f" {named}", _link(source.url), " ", *_citations(source.claims)
        )
    ]
    for capture in source.captures:
        where: list[Text] = [" at ", _link(capture.url)] if capture.url != source.url else []
        where += [" from ", _link(capture.archive_url)] if capture.archive_url else []
        where += [" · ", _styled(capture.verifiability, "code")] if capture.verifiability else []
        parts.append(
            _paragraph(f"Read {capture.accessed}", *where, " · ", _styled(capture.anchor, "code"), role="soft")
        )
    if source.type != "unknown":  # The score would then be a default, which looks like a judgement.
        parts[1].pieces.insert(0, Piece(f"Type {source.type}, score {source.score} of 25. "))
    return Node("group", children=parts, role="item")


def _failures(report: Report) -> Iterator[Node]:
    yield from map(_paragraph, report.failures)
    for row in report.blockers:
        yield _paragraph(_styled(row["type"], "code"), " ", _link(row["url"]), f": {_cut(row['evidence'])}")
    if report.more_blockers:
        yield _paragraph(f"And {report.more_blockers:,} more, in the ", _styled("blockers", "code"), " table.")


def _section(title: str, blocks: Iterable[Node], if_empty: str | None = None) -> list[Node]:
    content = list(blocks) or ([_paragraph(if_empty)] if if_empty else [])
    heading = Node("heading", [Piece(title)], number=2, anchor=title.lower().replace(" ", "-"))
    return [heading, *content] if content else []


def _list(paragraphs: Iterable[Node]) -> list[Node]:
    items = [Node("item", children=[paragraph]) for paragraph in paragraphs]
    return [Node("list", children=items)] * bool(items)


def _table(head: list[str], rows: Iterable[Iterable[Iterable[Text]]]) -> Node:
    lines = [[[name] for name in head], *rows]
    cells = ([replace(_paragraph(*cell), kind="cell") for cell in line] for line in lines)
    return Node("table", children=[Node("row", children=row) for row in cells])


def _paragraph(*texts: Text, role: str = "") -> Node:
    pieces = [Piece(text.replace("\n", " ")) if isinstance(text, str) else text for text in texts if text]
    return Node("paragraph", pieces, role=role)


def _styled(text: str, style: Style) -> Piece:
    return Piece(" ".join(text.replace("\t", " | ").split()), (style,))


def _link(url: str) -> Piece:
    return Piece(url, url=url) if url.startswith(("http://", "https://")) else _styled(url, "code")


def _citations(numbers: Iterable[int]) -> list[Text]:
    return [each for number in numbers for each in (" ", citation(number))][1:]


def _cut(text: str, length: int = 240) -> str:
    return text if len(text) <= length else f"{text[:length].rstrip()}…"
