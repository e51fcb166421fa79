"""How often each word and phrase stands in some sources, and in how many."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from dcrawl.literature.terms.wording import Vocabulary, sentences_in

Phrase = tuple[str, ...]
LONGEST = 4  # words
LEAST_SOURCES = 2
_MOST_FROM_ONE = 5  # times that one source counts, so that a long one does not decide
_COPIED = 8  # words in a row; where two sources share them, one has copied or both have a template
_DIGITS = re.compile(r"\d+")


class TermCounts:
    """Of those that recur. A passage that sources share word for word counts once, so boilerplate does not recur."""

    def __init__(self, sources: Sequence[Iterable[str]], vocabulary: Vocabulary, longest: int = LONGEST) -> None:
        self.vocabulary, self._seen = vocabulary, set[int]()
        self._written = [list(self._fresh_runs(texts)) for texts in sources]
        self._seen.clear()
        words = Counter(word for runs in self._written for run in runs for word in run)
        self.total = words.total()
        self._singular = {word: stem for word in words for stem in _singulars(word) if stem in words}
        self._runs = [[tuple(map(self.folded, run)) for run in runs] for runs in self._written]
        self.times, self.capped, self.sources = Counter[Phrase](), Counter[Phrase](), Counter[Phrase]()
        for length in range(1, longest + 1):
            self._count(length)

    def folded(self, word: str) -> str:
        """A plural is counted with its singular."""
        return self._singular.get(word, word)

    def in_source(self, number: int, least_sources: float) -> Counter[Phrase]:
        """How often one source has each of the terms that so many have."""
        found = Counter[Phrase]()
        for run in self._runs[number]:
            for start in range(len(run)):
                for end in range(start + 1, min(start + LONGEST, len(run)) + 1):
                    if self.sources[run[start:end]] < least_sources:
                        break
                    found[run[start:end]] += 1
        return found

    def places(self, wanted: set[Phrase]) -> dict[Phrase, tuple[Counter[Phrase], list[int]]]:
        """Each one's spellings, and the numbers of the sources that have it."""
        found: dict[Phrase, tuple[Counter[Phrase], list[int]]] = defaultdict(lambda: (Counter(), []))
        firsts = {phrase[0] for phrase in wanted}
        for number, (runs, written) in enumerate(zip(self._runs, self._written, strict=True)):
            for run, spelling in zip(runs, written, strict=True):
                for start in (start for start, word in enumerate(run) if word in firsts):
                    for end in range(start + 1, min(start + LONGEST, len(run)) + 1):
                        if run[start:end] in wanted:
                            spellings, numbers = found[run[start:end]]
                            spellings[spelling[start:end]] += 1
                            numbers += [number] * (numbers[-1:] != [number])
        return found

    def _count(self, length: int) -> None:
        """Only a phrase whose parts recur can recur, which keeps the rest out of memory."""
        times, capped, sources, known = Counter[Phrase](), Counter[Phrase](), Counter[Phrase](), self.sources
        for runs in self._runs:
            phrases = (run[start : start + length] for run in runs for start in range(len(run) - length + 1))
            own = Counter(each for each in phrases if length == 1 or (each[1:] in known and each[:-1] in known))
            times.update(own)
            capped.update({each: min(count, _MOST_FROM_ONE) for each, count in own.items()})
            sources.update(own.keys())
        for phrase in (phrase for phrase, count in sources.items() if count >= LEAST_SOURCES):
            self.times[phrase], self.capped[phrase], known[phrase] = times[phrase], capped[phrase], sources[phrase]

    def _fresh_runs(self, texts: Iterable[str]) -> Iterator[Phrase]:
        for sentence in (sentence for text in texts for sentence in sentences_in(text)):
            words, alike = sentence.split(), _DIGITS.sub("0", sentence).split()
            marks = [hash(tuple(alike[at : at + _COPIED])) for at in range(max(len(words) - _COPIED, 0) + 1)]
            for start in (start for start, mark in enumerate(marks) if mark in self._seen):
                words[start : start + _COPIED] = "|" * min(_COPIED, len(words))
            self._seen.update(marks)
            if 2 * words.count("|") < len(words):  # Else the rest is only what fills a template.
                yield from (tuple(map(sys.intern, run)) for run in self.vocabulary.runs_in(" ".join(words)) if run)


def _singulars(word: str) -> list[str]:
    """What it would be if it is an English plural. The likeliest is last."""
    if len(word) < 4 or not word.endswith("s") or word.endswith(("ss", "us", "is", "news")):
        return []
    longer = [word[:-3] + "y"] if word.endswith("ies") else [word[:-2]] * word.endswith(("sses", "xes", "ches", "shes"))
    return [*longer, word[:-1]]
