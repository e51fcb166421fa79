"""A job while it is edited: checking it, trying it, and saving it over nothing that its editor has not seen."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from dcrawl.api.authoring.members import JobText
from dcrawl.api.errors import BadJob, OutsideRoot, storage_errors
from dcrawl.api.run_process import call_in_process
from dcrawl.api.workspace.hidden_secrets import STAND_IN, HiddenSecrets
from dcrawl.api.workspace.job_policy import stays_inside
from dcrawl.api.workspace.library import LibraryEntry, code_in_text, entry_at, library
from dcrawl.api.workspace.root import Root, in_turn, is_collection
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.job.approval import approval_of
from dcrawl.job.editing import CannotEdit, replace_job_text
from dcrawl.job.errors import refuse
from dcrawl.job.job_file import JobFile, Location, parse_job_file, read_job_text
from dcrawl.job.loading import job_from, variables_in
from dcrawl.job.model import Job
from dcrawl.job.sources.archive import ArchiveSource
from dcrawl.job.sources.files import FilesSource
from dcrawl.store.sources import check_folder

if TYPE_CHECKING:
    from dcrawl.api.trying import TriedJob

LONGEST = 1_000_000  # characters
_TRIED_ROWS = 10


class ChangedMeanwhile(CannotEdit):
    """The file is no longer the one that its editor opened."""


class Mistake(NamedTuple):
    """Why a job cannot be saved."""

    line: int | None
    message: str


@dataclass(frozen=True)
class DraftCheck:
    """What is wrong with a draft or, if nothing is, what it would do."""

    mistakes: list[Mistake]
    sources: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    code: list[str] = field(default_factory=list)  # the settings that name any


class JobDraft:
    """A job's `text` with its secrets hidden, and the `version` of the file that it was made from.

    Only `try_it` loads the code that the job names.
    """

    def __init__(
        self, root: Root, file: Path | None, text: str | None = None, version: str = "", *, new_file: Path | None = None
    ) -> None:
        """Without a `text` it is the file's. Without a `file` it is new, and goes to `new_file` or else NAME.yaml."""
        self._is_placed = bool(file or new_file)
        self._root, self.is_new, self.file = root, file is None, file or new_file or root.path / "job.yaml"
        self._written = read_job_text(file) if file else ""
        if max(len(text or ""), len(self._written)) > LONGEST:
            raise UsageError(f"a job of over {LONGEST:,} characters cannot be edited here")
        self._hidden = HiddenSecrets(self._written, self.file)
        self.saved_text, self.saved_version = self._hidden.text, self._hidden.digest(self._written)
        self.text, self.version = (self.saved_text, self.saved_version) if text is None else (text, version)

    @property
    def has_secrets(self) -> bool:
        return bool(self._hidden)

    @property
    def is_outdated(self) -> bool:
        return not self.is_new and self.version != self.saved_version

    @property
    def name(self) -> str:
        with suppress(UsageError):
            return str(JobText(self.text).get(("name",)) or "")
        return ""

    def rename(self, name: str) -> None:
        job = JobText(self.text)
        job.put(("name",), name.strip())
        self.text = job.text

    def agreement(self) -> str | None:
        """What stands for consent to exactly the code that it names, if it names any."""
        code = self.check().code
        return self._hidden.digest(repr(code)) if code else None

    def differences(self) -> list[str]:
        """From the file as it is now. Each line starts with -, +, a space or @."""
        return line_changes(self.saved_text, self.text)

    def check(self) -> DraftCheck:
        try:
            job = self.job()
            notes = [
                f"the next run brings {each.source.name} into line: {each.describe()}" for each in check_folder(job)
            ]
        except DcrawlError as error:
            return DraftCheck(list(map(self._mistake, str(error).splitlines())))
        unset = [name for name in dict.fromkeys(variables_in(str(job.written))) if name not in os.environ]
        notes += [f"a run needs the environment variable {name}, which the workspace does not have" for name in unset]
        if job.research and job.research.require_approval and not approval_of(job):
            notes.append("as it stands, its plan must be confirmed before it can run")
        sources = {each.name: self._hidden.mask(job.secrets.mask(each.describe())) for each in job.sources}
        return DraftCheck([], sources, notes, code_in_text(self._real_text, self.file))

    def job(self) -> Job:
        """Raises UsageError, whose message may hold a secret."""
        self._refuse_stand_ins()
        document = parse_job_file(self._real_text, self.file)
        if outside := list(self._outside(document)):
            raise refuse(document, outside)
        return job_from(document, self.file.parent, os.environ, needs_secrets=False)

    @storage_errors()
    def save(self) -> LibraryEntry:
        """Raises BadJob or ChangedMeanwhile, and then writes nothing."""
        with in_turn(self._root.path, "saving"):
            if self.is_outdated or (not self.is_new and read_job_text(self.file) != self._written):
                raise ChangedMeanwhile(f"{self._root.name_of(self.file)} was changed meanwhile, so it is left as it is")
            self._require_sound()
            job = self.job()
            file = self.file if self._is_placed else self._root.inside(f"{job.name}.yaml")
            self._require_own_output(job, file)
            if not self.is_new:
                replace_job_text(file, _with_line_ends(self._real_text, self._written), expected=self._written)
            else:
                with file.open("x", encoding="utf-8") as new:
                    new.write(self.text)
        return entry_at(self._root, self._root.name_of(job.folder))

    def try_it(self) -> "TriedJob":
        """In a process of its own. The caller has told the user of the `code` that `check` gives."""
        self._require_sound()
        try:
            return call_in_process(partial(_try, self._real_text, self.file))
        except DcrawlError as error:
            raise DcrawlError(self._hidden.mask(str(error))) from None

    def mask(self, text: str) -> str:
        return self._hidden.mask(text) if self._hidden else text

    @property
    def _real_text(self) -> str:
        return self._hidden.restored(self.text)

    def _require_sound(self) -> None:
        if mistakes := self.check().mistakes:
            raise BadJob("\n".join(each.message for each in mistakes))
        # Not a part of `check`, since it lists every file.
        job = self.job()
        for index, source in enumerate(job.sources):
            paths = {path for place, path in _paths_in(job.written) if place == ("sources", index, "paths")}
            if paths - self._saved_paths and not self._finds_only_inside(source, job.base):
                raise UsageError(
                    f'"{source.name}" finds a hidden file, or a link that leads out of the workspace; '
                    "name the files more narrowly"
                )

    def _finds_only_inside(self, source: object, base: Path) -> bool:
        if isinstance(source, ArchiveSource):
            return all(source.base / file in self._root for file in source.files)
        return not isinstance(source, FilesSource) or stays_inside(source, base, self._root)

    def _mistake(self, line: str) -> Mistake:
        found = re.fullmatch(rf"{re.escape(str(self.file))}(?::(\d+))?: (.*)", line)
        return Mistake(int(found[1]) if found and found[1] else None, self.mask(found[2] if found else line))

    def _refuse_stand_ins(self) -> None:
        hidden_again = HiddenSecrets(self._real_text, self.file).text.split("\n")
        for number, (line, again) in enumerate(zip(self.text.split("\n"), hidden_again, strict=False), 1):
            for stand_in in STAND_IN.findall(line):
                if (value := self._hidden.restored(stand_in)) == stand_in and stand_in not in self._written:
                    raise UsageError(f"{self.file}:{number}: the file no longer has the value of {stand_in}; type it")
                if value != stand_in and not STAND_IN.search(again):
                    raise UsageError(f"{self.file}:{number}: {stand_in} would not stay hidden here; type the value")

    def _outside(self, document: JobFile) -> Iterator[tuple[Location, str]]:
        """A path that the file has already is the user's own choice, made elsewhere."""
        for location, path in _paths_in(document.data):
            if path not in self._saved_paths:
                try:
                    self._root.inside(re.sub(r"\$\{.*", "://", path), self.file.parent)
                except OutsideRoot:
                    yield (
                        location,
                        f'"{path[:100]}" is not a plain path inside the workspace; only those can be set here',
                    )

    @cached_property
    def _saved_paths(self) -> set[str]:
        try:
            return {path for _, path in _paths_in(parse_job_file(self._written, self.file).data)}
        except UsageError:
            return set()

    def _require_own_output(self, job: Job, file: Path) -> None:
        if self.is_new and os.path.lexists(file):
            raise UsageError(f"there is a file {file.name} already; give this job another name")
        folder = self._root.inside(job.folder)
        for other in library(self._root):
            is_mine = other.job_file == file or (other.job_file is None and not self.is_new and other.folder == folder)
            if not is_mine and folder.is_relative_to(other.folder):
                raise UsageError(f'its output would be mixed with "{other.name}"; give it another name or `output`')
        is_taken = folder.exists() and not is_collection(folder) and (folder.is_file() or any(folder.iterdir()))
        if is_taken and (self.is_new or job.output not in self._saved_paths):
            raise UsageError(f"{self._root.name_of(folder)} holds other files; give the job another name or `output`")


def line_changes(old: str, new: str) -> list[str]:
    return list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=2))[2:]


def _paths_in(data: Any) -> Iterator[tuple[Location, str]]:
    """Those that a job reads or writes."""
    job = data if isinstance(data, dict) else {}
    places: list[tuple[Location, Any]] = [((key,), job.get(key)) for key in ("output", "metrics")]
    for index, source in enumerate(job["sources"] if isinstance(job.get("sources"), list) else ()):
        if isinstance(source, dict):
            places += [(("sources", index, key), source.get(key)) for key in ("paths", "preset")]
            each, database = source.get("each"), re.match(r"(?i)\s*sqlite3?:(?:///?)?(.*)", str(source.get("url")))
            places += [(("sources", index, "each", "file"), each.get("file"))] if isinstance(each, dict) else []
            places += [(("sources", index, "url"), database[1])] if database else []
    for location, given in places:
        yield from (
            (location, each) for each in (given if isinstance(given, list) else [given]) if isinstance(each, str)
        )


def _with_line_ends(text: str, earlier: str) -> str:
    """A line that the earlier text has ends as it did there, and a new one as most did."""
    ends = re.findall(r"([^\r\n]*)(\r\n?|\n)", earlier)
    usual = Counter(end for _, end in ends).most_common(1)[0][0] if ends else "\n"
    own: dict[str, list[str]] = {}
    for line, end in reversed(ends):
        own.setdefault(line, []).append(end)
    return re.sub(r"(.*)\n", lambda found: found[1] + (own[found[1]].pop() if own.get(found[1]) else usual), text)


def _try(text: str, file: Path) -> "TriedJob":
    from dcrawl.api.trying import try_loaded_job  # Only this process needs the crawler.

    return try_loaded_job(job_from(parse_job_file(text, file), file.parent, os.environ), None, _TRIED_ROWS)
