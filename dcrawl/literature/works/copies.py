"""Which work a PDF is the text of. A DOI on its first page may be one that it cites, so that alone is not enough."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from dcrawl.literature.references.front_matter import own_doi, printed_dois
from dcrawl.literature.references.reference import Describer
from dcrawl.literature.references.titles import notice_in, squashed, without_notes, words_of
from dcrawl.literature.references.values import identifiers_in
from dcrawl.literature.works.features import Features
from dcrawl.literature.works.grouping import Groups
from dcrawl.literature.works.members import Copy
from dcrawl.literature.works.model import WorkMember
from dcrawl.protocols.urls import key_of

_ARXIV_STAMP = re.compile(r"arXiv:(\S+?)v\d+\s+\[")
_ON_ANOTHER = re.compile(r"(?i)(?:\b(?:on|of|to|for|re|regarding|reviewed|reading|sources?|see|cites?)|:)\W*$")
_GOES_ON = re.compile(r"(?i)\s*[:?–—-]\s*\w|\W*(?:part|[ivx]+|\d|revisited)\b")
_START = 12  # letters by which a title is looked up
_TITLE_WITHIN = 800  # characters from the start
_Identifier = tuple[str, str]


class CopyFinder:
    """Knows the described members, which have the first places in `groups`."""

    def __init__(self, members: Sequence[WorkMember], features: Sequence[Features], groups: Groups) -> None:
        self._members, self._features, self._groups = members, features, groups
        self._by_id: dict[_Identifier, list[int]] = defaultdict(list)
        self._by_address: dict[str, list[int]] = defaultdict(list)
        self._by_title: dict[str, list[tuple[str, int]]] = defaultdict(list)
        self._first_with: dict[object, int] = {}  # of the copies
        for place, (member, own) in enumerate(zip(members, features, strict=True)):
            for identifier in own.ids | own.versions:
                self._by_id[identifier].append(place)
            for url in filter(None, (member.reference.url, *member.reference.files)):
                self._by_address[_address(key_of(url))].append(place)
            if len(title := squashed(without_notes(member.reference.title or ""))) >= _START:
                self._by_title[title[:_START]].append((title, place))

    def place(self, copy: Copy, at: int) -> bool:
        """Join it to its work, or note the doubt. Returns whether it is scholarly at all."""
        stated = {*copy.member.reference.identifiers.items(), *identifiers_in(sorted(copy.addresses)).items()}
        stated |= {("arxiv", name.lower()) for name in _ARXIV_STAMP.findall(copy.opening)[:1]}
        dois = {each for each in copy.member.reference.identifiers.items() if each[0] == "doi"}
        printed = printed_dois(copy.opening)
        titled, ids = self._titled(copy.opening), stated | {("doi", doi) for doi in printed}
        surest_first = (
            self._having(stated),
            [each for each in self._linking_to(copy) if not self._has_other(each, dois)],
            [each for each in titled if self._confirms(copy, each, ids)],
            [] if titled or dois else self._having({("doi", own_doi(copy.opening, is_strict=True) or "")}),
        )
        for found in surest_first:
            found = [each for each in found if not self._groups.are_apart(each, at)]
            works = self._works(found)
            works = self._works([each for each in found if each in titled]) if len(works) > 1 else works
            if len(works) == 1:
                self._groups.join(works[0], at)
                return True
        own = own_doi(copy.opening)
        doubts = dict.fromkeys(self._having({("doi", own or "")}), "the file prints its DOI, but not its title")
        doubts |= dict.fromkeys(titled, "the file has its title, but may be another version or another paper")
        self._groups.doubts |= {(each, at): reason for each, reason in doubts.items()}
        if is_scholarly := bool(stated or doubts or own):
            for mark in filter(None, (*dois, copy.content_hash)):
                self._groups.join(self._first_with.setdefault(mark, at), at)
        return is_scholarly

    def _having(self, ids: set[_Identifier]) -> list[int]:
        return [place for each in sorted(ids) for place in self._by_id.get(each, ())]

    def _works(self, places: list[int]) -> list[int]:
        return list({self._groups.of(place)[0]: place for place in places}.values())

    def _linking_to(self, copy: Copy) -> list[int]:
        """A page at a record's address may be a journal's home page by now, so it must have the title too."""
        found = [place for url in sorted(copy.addresses) for place in self._by_address.get(_address(url), ())]
        if copy.member.reference.describer is Describer.FILE:
            return found
        title = squashed(copy.member.reference.title or "")
        return [each for each in found if squashed(self._members[each].reference.title or "") in title]

    def _has_other(self, place: int, ids: set[_Identifier]) -> bool:
        """Whether the work has identifiers of these schemes, and none of these."""
        described = (self._features[each] for each in self._groups.of(place) if each < len(self._features))
        schemes = {scheme for scheme, _ in ids}
        own = {each for features in described for each in features.ids | features.versions if each[0] in schemes}
        return bool(own) and own.isdisjoint(ids)

    def _confirms(self, copy: Copy, place: int, ids: set[_Identifier]) -> bool:
        features = self._features[place]
        if not ids.isdisjoint(features.ids):
            return True
        is_preprint = any(scheme == "arxiv" for scheme, _ in ids)
        if self._has_other(place, ids) or (is_preprint and not features.is_preprint) or features.is_abstract:
            return False
        return len(features.words) > 3 and any(name in words_of(copy.opening) for name in features.families[:1])

    def _titled(self, opening: str) -> list[int]:
        """The members whose title heads it. A list of readings has several, and a comment has words before it."""
        found = list(self._headings(opening))
        if not found or len({title[:_START] for title, _, _ in found}) > 1:
            return []
        longest, before = max(len(title) for title, _, _ in found), opening[: found[0][2]].strip().splitlines()
        if any(map(notice_in, before)) or (before and _ON_ANOTHER.search(before[-1]) and "itle" not in before[-1]):
            found = [each for each in found if self._features[each[1]].notice]
        return [place for title, place, _ in found if len(title) == longest]

    def _headings(self, opening: str) -> Iterator[tuple[str, int, int]]:
        """Each title that starts a line, with its member and where it starts."""
        for line in re.finditer(r"(?m)^.", opening[:_TITLE_WITHIN]):
            rest = opening[line.start() : line.start() + 600]
            letters = squashed(rest)
            for title, place in self._by_title.get(letters[:_START], ()):
                if letters.startswith(title) and _ends_there(rest, len(title)):
                    yield title, place, line.start()


def _ends_there(text: str, letters: int) -> bool:
    """Whether a heading is over after that many letters."""
    for word in re.finditer(r"\w+", text):
        letters -= len(squashed(word[0]))
        letters -= 3 * ("&" in text[word.end() : word.end() + 2] and letters > 0)
        if letters <= 0:
            rest = text[word.end() :].partition("\n")[0]
            return letters == 0 and not (_GOES_ON.match(rest) or rest.strip()[:1].islower())
    return False


def _address(key: str) -> str:
    return key.partition("://")[2] or key
