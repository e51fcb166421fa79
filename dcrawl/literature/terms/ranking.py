"""Which of the recurring words and phrases say most about their sources."""

from collections import Counter
from collections.abc import Callable, Collection
from heapq import nsmallest
from math import log, sqrt

from dcrawl.literature.terms.counting import Phrase, TermCounts

_LEAST_RATIO, _LEAST_RATIO_OF_HITS = 10, 2  # by which a term must be commoner here than elsewhere
_OF_ITS_RAREST_WORD = 0.05  # taken for a phrase's share of that word's uses in ordinary writing
_MOSTLY = 0.7  # of a term's uses; if so many are within one longer phrase, that stands for it


def ranked(
    counts: TermCounts,
    limit: int,
    whole: TermCounts | None = None,
    left_out: Collection[str] = (),
    is_boilerplate: Callable[[Phrase], bool] = lambda term: False,
) -> tuple[list[Phrase], list[Phrase]]:
    """The best phrases, and the best words. They are set against ordinary writing, and against the `whole` if given."""
    is_stop, asked = counts.vocabulary.is_stop_word, set(map(counts.folded, left_out))
    terms = {
        each
        for each in counts.sources
        if not (is_stop(each[0]) or is_stop(each[-1]) or asked.issuperset(each)) and sum(map(is_stop, each)) < 2
    }
    within, continued = Counter[Phrase](), Counter[Phrase]()
    for each in terms:
        continued[each[:-1]] = max(continued[each[:-1]], counts.times[each])
        for part in (each[start:end] for start in range(len(each)) for end in range(start + 1, len(each) + 1)):
            within[part] = max(within[part], counts.times[each] * (part != each))

    def is_whole(term: Phrase) -> bool:
        """Not "treatment of lung", where "lung" is mostly followed by "cancer"."""
        ends = (term[start:] for start in range(1, len(term)))
        is_cut = any(continued[end] >= _MOSTLY * counts.times[end] for end in ends)
        return within[term] < _MOSTLY * counts.times[term] and not is_cut

    scorer = _scorer(counts, whole)
    scores = {each: scorer(each) for each in filter(is_whole, terms)}

    def best(are_phrases: bool) -> list[Phrase]:
        own = (each for each, score in scores.items() if score and (len(each) > 1) == are_phrases)
        return nsmallest(limit, own, key=lambda each: (is_boilerplate(each), -scores[each], each))

    return best(True), best(False)


def _scorer(counts: TermCounts, whole: TermCounts | None) -> Callable[[Phrase], float]:
    frequency = counts.vocabulary.frequency

    def score(term: Phrase) -> float:
        rate = counts.capped[term] / counts.total
        usual = min(map(frequency, term)) * (1 if len(term) == 1 else _OF_ITS_RAREST_WORD)
        ratio = rate / usual
        if ratio < _LEAST_RATIO:
            return 0
        weight = log(ratio) ** 2
        if whole:
            elsewhere = max(whole.times[tuple(map(whole.folded, term))] - counts.times[term], 0) + 0.5
            others = elsewhere / max(whole.total - counts.total, counts.total)
            if (of_hits := counts.times[term] / counts.total / others) < _LEAST_RATIO_OF_HITS:
                return 0
            weight = log(ratio) * log(of_hits) * log(counts.sources[term])  # Among few hits, two may agree by chance.
        # A phrase is one if its words are often found together.
        cohesion = counts.times[term] / max(counts.times[(term[0],)], counts.times[(term[-1],)])
        return sqrt(counts.sources[term] * sqrt(cohesion)) * weight

    return score
