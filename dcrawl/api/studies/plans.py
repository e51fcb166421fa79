"""A study's question and plan, as a form has them, to and from the `research` block of its job file."""

import os
import re
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from dcrawl.api import jobs
from dcrawl.api.authoring.drafts import JobDraft
from dcrawl.api.authoring.members import JobText
from dcrawl.api.errors import storage_errors
from dcrawl.api.research import claiming
from dcrawl.api.research.asking import DEPTHS, PROFILES
from dcrawl.api.studies.gathering import require_idle
from dcrawl.api.workspace import managing
from dcrawl.api.workspace.library import LibraryEntry, entry_at
from dcrawl.api.workspace.root import Root, in_turn
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.evidence.ask.planning import propose_plan
from dcrawl.evidence.ask.progress import AskProgress
from dcrawl.evidence.ask.prompts import Roles
from dcrawl.evidence.claims.proposals import MAX_NAME, bounded
from dcrawl.evidence.llm.client import LlmClient
from dcrawl.evidence.llm.endpoint import ModelSettings
from dcrawl.evidence.reports.files import destination
from dcrawl.evidence.search.passages import bare, key_words
from dcrawl.evidence.service_settings import MODEL, ServiceSettings
from dcrawl.job.approval import approval_path
from dcrawl.job.editing import literal
from dcrawl.job.research import Research
from dcrawl.protocols.post_urls import known_post
from dcrawl.protocols.urls import resolve, starts_with_host, with_scheme

SEEDS = ("seed-pages", "seed-files", "seed-posts")  # the sources that read a study's seed material


@dataclass(frozen=True)
class TypedPart:
    """A sub-question as it was typed."""

    id: str
    question: str = ""
    criteria: list[str] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)
    min_sources: str = ""  # empty for the depth's own


@dataclass(frozen=True)
class TypedPlan:
    """A plan as it was typed, with the `version` of the job file that it was made from."""

    question: str = ""
    constraints: list[str] = field(default_factory=list)
    depth: str = "standard"
    parts: list[TypedPart] = field(default_factory=list)
    version: str = ""

    def without(self, part_id: str) -> "TypedPlan":
        kept = (each for each in self.parts if each.id != part_id)
        parts = [replace(each, depends_on=[name for name in each.depends_on if name != part_id]) for each in kept]
        return replace(self, parts=parts)


@storage_errors()
def begin(root: Root, plan: TypedPlan, seeds: list[str]) -> LibraryEntry:
    """Write a job that needs approval, where `ask` looks for it. A seed is an address, or a path from the root."""
    research, sources = _keys(plan) | {"require_approval": True}, _seed_sources(root, seeds)
    stem = re.sub(r"[^\w-]", "", "-".join(map(bare, key_words(plan.question)[:5])))[:40].strip("-_") or "study"
    with in_turn(root.path, "naming"):
        folders = (root.path / (stem + f"-{number}" * (number > 1)) for number in count(1))
        folder = next(each for each in folders if not any(map(os.path.lexists, _places_of(each))))
        research = {key: value for key, value in research.items() if value is not None}
        job = {"name": folder.name, "output": f"../{folder.name}", "research": research, "sources": sources}
        text = yaml.safe_dump(literal(job), sort_keys=False, allow_unicode=True, width=100_000)
        (home := destination(folder, None)).mkdir()  # The seeds are looked for from there.
        try:
            JobDraft(root, None, text, new_file=home / "job.yaml").save()
        except DcrawlError:
            home.rmdir()
            raise
    return entry_at(root, root.name_of(folder))


@storage_errors()
def saved_plan(root: Root, entry: LibraryEntry) -> TypedPlan:
    """An empty one if the job has no `research`."""
    draft = JobDraft(root, _job_file(entry))
    return replace(_typed(JobText(draft.text).get(("research",))), version=draft.version)


@storage_errors()
def with_new_part(root: Root, entry: LibraryEntry, plan: TypedPlan) -> TypedPlan:
    return replace(plan, parts=[*plan.parts, TypedPart(f"q{_last_number(root, entry, plan) + 1}")])


@storage_errors()
def with_suggestions(root: Root, entry: LibraryEntry, plan: TypedPlan) -> TypedPlan:
    """Adds the sub-questions that the model proposes. Nothing is written."""
    settings, keys = ServiceSettings.load(), _keys(replace(plan, parts=[]))
    if not (name := settings.get(MODEL)):
        raise UsageError("no model is set up; `dcrawl ask --setup` saves one")
    progress = AskProgress(DEPTHS[plan.depth], lambda event: None, lambda: False)
    research = Research(question=keys["question"], constraints=keys["constraints"] or [])
    proposed = propose_plan(Roles(LlmClient(ModelSettings.of(name, settings))), progress, research)
    if not proposed:
        raise DcrawlError(" ".join(progress.failures) or "the model proposed no sub-question")
    plan = replace(plan, parts=[each for each in plan.parts if each.question.strip()])
    ids = {name: f"q{number}" for number, name in enumerate(proposed, _last_number(root, entry, plan) + 1)}
    added = (
        TypedPart(ids[name], each["question"], each["criteria"], [ids[other] for other in each["depends_on"]])
        for name, (each, _) in proposed.items()
    )
    return replace(plan, parts=[*plan.parts, *added])


@storage_errors()
def save_plan(root: Root, entry: LibraryEntry, plan: TypedPlan) -> None:
    """Only the keys that differ are written. Raises BadJob or ChangedMeanwhile."""
    require_idle(entry)
    draft = JobDraft(root, _job_file(entry))
    job = JobText(draft.text)
    before = _typed(job.get(("research",)))
    known = _keys(before) if before.question else {}
    for key, value in _keys(plan).items():
        if value != known.get(key):
            job.put(("research", key), value)
    draft.text, draft.version = job.text, plan.version
    draft.save()


def seeds_of(root: Root, entry: LibraryEntry) -> dict[str, list[str]]:
    """By the source that reads them."""
    sources = JobText(JobDraft(root, _job_file(entry)).text).get(("sources",))
    own = (each for each in sources if isinstance(each, dict) and each.get("name") in SEEDS)
    seeds = {each["name"]: _listed(each.get("urls") or each.get("paths")) for each in own}
    return {name: [str(seed).removeprefix("../") for seed in listed] for name, listed in seeds.items()}


def reads_seeds(root: Root, entry: LibraryEntry) -> bool:
    """Whether confirming starts a run: it has seed material, and has collected nothing yet."""
    return not entry.exists and bool(seeds_of(root, entry))


def confirm(root: Root, entry: LibraryEntry, plan: TypedPlan, by: str) -> None:
    """Save and approve it. If it `reads_seeds`, the caller has told the user of any code that the job names."""
    if not by.strip():
        raise UsageError("give your name, which is recorded with the approval")
    by = bounded("your name", by, MAX_NAME)
    # With none, `ask` would make up sub-questions that nobody has approved.
    if not any(each.question.strip() for each in plan.parts):
        whole = plan.parts[0] if plan.parts else TypedPart("q1")
        plan = replace(plan, parts=[replace(whole, question=plan.question), *plan.parts[1:]])
    save_plan(root, entry, plan)
    root.inside(approval_path(file := _job_file(entry)))
    jobs.approve_plan(file, by)
    if reads_seeds(root, entry):
        managing.start(entry)


def _job_file(entry: LibraryEntry) -> Path:
    if entry.job_file is None:
        raise UsageError(f'"{entry.name}" has no job file in this workspace that could hold a plan')
    return entry.job_file


def _places_of(folder: Path) -> tuple[Path, ...]:
    return folder, destination(folder, None), folder.with_name(f"{folder.name}.yaml")


def _last_number(root: Root, entry: LibraryEntry, plan: TypedPlan) -> int:
    """An id that claims are filed under must not come to mean another question."""
    ids = [each.id for each in (*plan.parts, *saved_plan(root, entry).parts)]
    ids += [each.question for each in claiming.claims(entry.folder)] if entry.exists else []
    return max((int(found[1]) for name in ids if (found := re.fullmatch(r"(?i)q(\d{1,9})", name))), default=0)


def _keys(plan: TypedPlan) -> dict[str, Any]:
    """Those that are not given are None. A sub-question that was left empty is dropped."""
    profile = next((name for depth, name in PROFILES.items() if depth == plan.depth), None)
    if profile is None:
        raise UsageError(f"the depth must be one of {', '.join(PROFILES)}")
    for empty in (each for each in plan.parts if not (each.question.strip() or each.criteria)):
        plan = plan.without(empty.id)
    parts = []
    for each in plan.parts:
        if each.min_sources and not re.fullmatch(r"[1-9][0-9]?|100", each.min_sources):
            raise UsageError(f"the sources that {each.id} needs must be a number from 1 to 100")
        keys = {"id": each.id, "question": bounded(f"the question of {each.id}", each.question)}
        more = {"criteria": each.criteria, "depends_on": each.depends_on, "min_sources": int(each.min_sources or 0)}
        parts.append(keys | {key: value for key, value in more.items() if value})
    return {
        "question": bounded("the question", plan.question),
        "constraints": plan.constraints or None,
        "profile": profile,
        "sub_questions": parts or None,
    }


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _typed(written: Any) -> TypedPlan:
    def text(value: Any) -> str:
        return str(value or "").replace("$${", "${")

    keys, parts = written if isinstance(written, dict) else {}, []
    for number, each in enumerate(_listed(keys.get("sub_questions")), 1):
        part = each if isinstance(each, dict) else {"question": each}
        criteria, needs = (list(map(text, _listed(part.get(key)))) for key in ("criteria", "depends_on"))
        name = text(part.get("id") or f"q{number}")
        parts.append(TypedPart(name, text(part.get("question")), criteria, needs, text(part.get("min_sources"))))
    depth = next((depth for depth, name in PROFILES.items() if name == text(keys.get("profile")).lower()), "standard")
    return TypedPlan(text(keys.get("question")), list(map(text, _listed(keys.get("constraints")))), depth, parts)


def _seed_sources(root: Root, seeds: list[str]) -> list[dict[str, Any]]:
    urls, paths, posts = [], [], []
    for seed in dict.fromkeys(each.strip("<>\"'") for each in seeds):
        if "://" not in seed and (path := root.inside(seed)).exists():
            paths.append(f"../{root.name_of(path)}")
        elif (post := known_post(seed)) and post.is_certain:
            posts.append(post.url)
        elif ("://" in seed or starts_with_host(seed)) and not _is_a_file_name(seed) and resolve(with_scheme(seed)):
            urls.append(with_scheme(seed))
        else:
            raise UsageError(f'the seed "{seed[:100]}" is neither a web address nor a file or folder in the workspace')
    pages = {"name": SEEDS[0], "kind": "site", "urls": urls, "max_depth": 0}
    others = {"name": SEEDS[1], "kind": "files", "paths": paths}, {"name": SEEDS[2], "kind": "post", "urls": posts}
    return [source for source in (pages, *others) if source.get("urls") or source.get("paths")]


def _is_a_file_name(seed: str) -> bool:
    """A mistyped one must not be looked up as a host."""
    return bool(re.fullmatch(r"(?i)[^/]*\.(pdf|docx?|xlsx?|pptx?|od[ts]|txt|md|csv|html?|json|xml|epub)", seed))
