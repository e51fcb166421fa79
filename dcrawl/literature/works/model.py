"""Works, their members, and finding one by any name that it has had."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote

from dcrawl.errors import UsageError
from dcrawl.literature.references.csl import WARNING_WORDS, csl_of
from dcrawl.literature.references.merging import merged
from dcrawl.literature.references.reference import RETRACTION, Reference
from dcrawl.literature.references.values import identifiers_in
from dcrawl.protocols.file_urls import BESIDE_JOB


class Arrival(NamedTuple):
    """When and under which id a member came. Of two, the lesser names their work."""

    run_id: str
    is_document: bool
    id: str


@dataclass(eq=False, slots=True)
class WorkMember:
    """A record or document that describes a work."""

    arrival: Arrival
    source: str
    key: str  # for a document, its URL
    doc_ids: list[str]  # of its versions, of which the last is current
    url: str  # where it was read
    reference: Reference
    inherited: list[Arrival] = field(default_factory=list)  # of members that are gone, and described the same
    retitled: str = ""  # the last run that gave it quite another title

    @property
    def id(self) -> str:
        return self.arrival.id

    @property
    def doc_id(self) -> str:
        return self.doc_ids[-1]

    @property
    def is_document(self) -> bool:
        return self.arrival.is_document

    @property
    def first_run(self) -> str:
        return self.arrival.run_id

    @property
    def database(self) -> str | None:
        return self.reference.database


@dataclass(eq=False)
class Work:
    """One paper, book or dataset, with all that the collection has of it."""

    members: list[WorkMember]  # oldest first
    noticed: tuple[str, ...] = ()  # the warnings that notices in the collection give of it

    @cached_property
    def _arrivals(self) -> list[Arrival]:
        return sorted(each for member in self.members for each in (member.arrival, *member.inherited))

    @property
    def id(self) -> str:
        return f"w{self._arrivals[0].id[1:]}"

    @property
    def member_ids(self) -> list[str]:
        """What a decision is to be stored with. The first is the one after which the work is named."""
        return [each.id for each in self._arrivals]

    @property
    def first_run(self) -> str:
        return self._arrivals[0].run_id

    @property
    def records(self) -> list[WorkMember]:
        return [member for member in self.members if not member.is_document]

    @property
    def documents(self) -> list[WorkMember]:
        return [member for member in self.members if member.is_document]

    @cached_property
    def reference(self) -> Reference:
        found = merged(member.reference for member in self.members)
        found.warnings = tuple(sorted({*found.warnings, *self.noticed}, reverse=True))
        return found

    @property
    def title(self) -> str | None:
        return self.reference.title

    @property
    def abstract(self) -> str | None:
        return self.reference.abstract

    @property
    def venue(self) -> str | None:
        return self.reference.venue

    @property
    def authors(self) -> list[str]:
        return list(map(str, self.reference.authors))

    @property
    def year(self) -> int | None:
        return self.reference.year

    @property
    def url(self) -> str | None:
        return self.reference.url

    @property
    def identifiers(self) -> dict[str, str]:
        return self.reference.identifiers

    @property
    def is_retracted(self) -> bool:
        return RETRACTION in self.reference.warnings

    @property
    def warnings(self) -> list[str]:
        return [WARNING_WORDS[each] for each in self.reference.warnings]

    def csl(self) -> dict[str, Any]:
        return {"id": self.id, **csl_of(self.reference)}


class DoubtfulPair(NamedTuple):
    """Two works that may be one, and are kept apart until a person decides."""

    first: Work
    second: Work
    reason: str


class Works:
    """Those of a collection, in the order of the runs that brought them."""

    def __init__(self, works: Sequence[Work], doubtful: list[DoubtfulPair], loose: Sequence[WorkMember] = ()) -> None:
        """`loose` has the PDFs that belong to no work."""
        self._works, self.doubtful, self.loose = works, doubtful, loose
        self._by_id = {name[1:]: work for work in works for name in work.member_ids}

    def __iter__(self) -> Iterator[Work]:
        return iter(self._works)

    def __len__(self) -> int:
        return len(self._works)

    def find(self, name: str) -> Work | None:
        """By any id of it or a member, SOURCE:KEY, a `doc_id` or address, or an identifier that only it has."""
        found = self._all_named(name.strip())
        return found[0] if len(found) == 1 else None

    def named(self, name: str) -> Work:
        if len(found := self._all_named(name.strip())) == 1:
            return found[0]
        if found:
            raise UsageError(f'"{name[:200]}" fits several works: {", ".join(work.id for work in found[:5])}')
        raise UsageError(f'there is no work "{name[:200]}"; `dcrawl works` lists them with their ids')

    def member(self, name: str) -> WorkMember | None:
        """By its id, SOURCE:KEY or `doc_id`."""
        members = work.members if (work := self.find(name)) else []
        return next((each for each in members if name.strip() in (each.id, *_names_of(each))), None)

    def loose_file(self, name: str) -> WorkMember | None:
        return next((each for each in self.loose if name.strip() in _names_of(each)), None)

    def is_shared(self, doi: str) -> bool:
        """Whether several works have it, as the abstracts of a supplement may."""
        return len(self._by_name.get(f"doi:{doi}", ())) > 1

    def _all_named(self, name: str) -> list[Work]:
        if name[:1].lower() in ("w", "m") and (work := self._by_id.get(name[1:].lower())):
            return [work]
        if name in self._by_name:
            return list(self._by_name[name])
        stated = identifiers_in([name, f"openalex.org/{name}"])
        names = map(":".join, stated.items())
        return next((list(self._by_name[each]) for each in names if each in self._by_name), [])

    @cached_property
    def _by_name(self) -> dict[str, dict[Work, None]]:
        found: dict[str, dict[Work, None]] = defaultdict(dict)
        for work in self._works:
            for member in work.members:
                for name in (*_names_of(member), *map(":".join, member.reference.identifiers.items())):
                    found[name][work] = None
        return found


def _names_of(member: WorkMember) -> tuple[str, ...]:
    addresses = (member.key, unquote(member.key).removeprefix(BESIDE_JOB)) if member.is_document else ()
    return f"{member.source}:{member.key}", *member.doc_ids, *addresses
