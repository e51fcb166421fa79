"""How much of each block is in a page's true main text."""

import re
from bisect import bisect
from collections import defaultdict

import numpy as np

RUN = 4  # words
MOST_PLACES = 30  # at which one run of words is looked for in the true text


def words_of(text):
    return re.findall(r"\w+", text.lower())


def shares_in(truth, texts):
    """For each text, the share of its words that are in the truth. A word of the truth is given to one text only."""
    wanted, blocks = words_of(truth), [words_of(text) for text in texts]
    words = [word for block in blocks for word in block]
    ends = np.cumsum([len(block) for block in blocks], dtype=int)
    starts = ends - [len(block) for block in blocks]
    is_found, is_used = np.zeros(len(words), bool), np.zeros(len(wanted), bool)
    for length, here, there in sorted(common_runs(words, wanted), key=lambda run: -run[0]):
        is_free = ~(is_found[here : here + length] | is_used[there : there + length])
        if is_free.sum() >= RUN:
            is_found[here : here + length] |= is_free
            is_used[there : there + length] |= is_free

    # A short block counts if the truth still has all of it. Of several alike, the nearest to what was found does.
    found = [-(10**6), *np.flatnonzero(is_found), 10**7]
    places = defaultdict(list)
    for there in np.flatnonzero(~is_used):
        places[wanted[there]].append(there)

    def distance(number):
        after = bisect(found, starts[number])
        return min(starts[number] - found[after - 1], found[after] - ends[number])

    short = [
        n for n, block in enumerate(blocks) if 0 < len(block) < 2 * RUN and not is_found[starts[n] : ends[n]].any()
    ]
    for number in sorted(short, key=distance):
        block = blocks[number]
        if len(block) == 1 and distance(number) > 30:
            continue
        for there in places[block[0]]:
            if wanted[there : there + len(block)] == block and not is_used[there : there + len(block)].any():
                is_found[starts[number] : ends[number]] = is_used[there : there + len(block)] = True
                break
    return np.array([is_found[start:end].mean() if end > start else 0 for start, end in zip(starts, ends, strict=True)])


def common_runs(words, wanted):
    """The length of each longest run of words that both have, and where it starts in each."""
    places = defaultdict(list)
    for there in range(len(wanted) - RUN + 1):
        places[tuple(wanted[there : there + RUN])].append(there)
    for here in range(len(words) - RUN + 1):
        for there in places.get(tuple(words[here : here + RUN]), ())[:MOST_PLACES]:
            if here and there and words[here - 1] == wanted[there - 1]:
                continue
            length = RUN
            while here + length < len(words) and there + length < len(wanted):
                if words[here + length] != wanted[there + length]:
                    break
                length += 1
            yield length, here, there
