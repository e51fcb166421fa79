"""Asking without a model: a gap is a word of the question that no page has."""

from math import ceil

from dcrawl.evidence.ask.collecting import Collecting
from dcrawl.evidence.ask.job import AskJob
from dcrawl.evidence.ask.progress import AskProgress
from dcrawl.evidence.search.filters import Filters
from dcrawl.evidence.search.hits import Hit
from dcrawl.evidence.search.index import MOST_WORDS, open_index
from dcrawl.evidence.search.passages import key_words, words
from dcrawl.store.folder import Folder

_PART = "q1"
_COLLECTED_BY = 0.95  # of the time
_BEST_PASSAGES = 8


def pursue_keywords(question: str, folder: Folder, job: AskJob, progress: AskProgress) -> None:
    """One search a round, with its share of the reads that are left, until the budget or the results are spent."""
    collecting = Collecting(folder, job, progress, _COLLECTED_BY)
    while progress.reads_left:
        searches, reads = progress.searches_left, progress.reads_left
        queries = collecting.untried([question, *_narrowed(question, folder)])[: min(searches, 1)]
        if not ((queries or collecting.links(_PART)) and collecting.has_time()):
            return
        collecting.search({_PART: queries})
        collecting.read({_PART: ceil(reads / searches) if queries else reads}, {})
        if (searches, reads) == (progress.searches_left, progress.reads_left):
            return


def best_passages(question: str, folder: Folder) -> list[Hit]:
    """For a report with no answer. A search result's snippet is not the page, so only documents count."""
    with open_index(folder, Filters(documents_only=True)) as index:
        return index.search(" ".join(words(question)[:MOST_WORDS]), _BEST_PASSAGES)


def _narrowed(question: str, folder: Folder) -> list[str]:
    """The words that are lacking go first, with a few for context."""
    if not folder.run_ids():
        return []
    wanted = key_words(question)[:MOST_WORDS]
    with open_index(folder, Filters(documents_only=True)) as index:
        lacking = [word for word in wanted if not index.search(word, 1)]
    return [" ".join([*lacking, *[word for word in wanted if word not in lacking][:3]])] if lacking else []
