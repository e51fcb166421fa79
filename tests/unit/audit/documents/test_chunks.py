"""Cutting a text at its headings, also when an earlier version wrote it."""

import random
from itertools import pairwise

from dcrawl.audit.documents.alignment import relocated
from dcrawl.audit.documents.chunks import chunks_of
from dcrawl.audit.documents.views import Heading


def test_sections_are_found_in_an_earlier_text():
    text = (
        "Guide\n\n- Fees\n- Steps\n\nFees\n\nPay 10^6.\n\nRelated\n\nNew here.\n\nSteps\n\n1. Open\n\nEnd\n\nGo home."
    )
    stored = "Prev Next\nGuide¶\nFees\nSteps\nFees¶\nPay 106.\nSteps [edit]\nOpen\nGo home."
    starts = [0, *(text.index(f"\n\n{name}\n") + 2 for name in ("Fees", "Related", "Steps", "End"))]
    found = [place and stored[place:].partition("\n")[0] for place in relocated(starts, text, stored)]
    assert found == ["Guide¶", "Fees¶", None, "Steps [edit]", "Go home."]


def test_a_heading_that_the_text_lacks_still_stands_above_its_subsections():
    headings = [Heading(1, "Guide", None, None), Heading(2, "Empty", 0, None), Heading(2, "Fees", 7, None)]
    made = chunks_of("Empty\n\nFees\n\nPay.", headings, None, 100)
    assert list(made) == [(["Guide", "Empty"], 0, 5), (["Guide", "Fees"], 7, 17)]


def test_any_text_is_covered_once_by_chunks_within_the_size():
    rng = random.Random(1)
    pieces = ["word ", "End. ", "\n", "\n\n", "    code\n", "\t", "港" * 150, " " * 130, "10^6 "]
    for _ in range(300):
        text = "".join(rng.choices(pieces, [20, 5, 3, 3, 2, 1, 0.3, 0.3, 1], k=rng.randrange(200)))
        lines = [place + 1 for place, character in enumerate(text) if character == "\n"]
        headings = [Heading(rng.randint(1, 3), "h", place, None) for place in lines if rng.random() < 0.2]
        made = list(chunks_of(text, headings, rng.choice([None, lines[::3]]), 100))
        assert all(0 < each.end - each.start <= 100 and text[each.start : each.end].strip() for each in made)
        ends = [0, *(place for each in made for place in each[1:]), len(text)]
        assert ends == sorted(ends) and not any(text[a:b].strip() for a, b in list(pairwise(ends))[::2])


def test_a_block_keeps_what_introduces_it_and_a_long_line_is_cut_between_numbers():
    text = f"{'First. ' * 10}\n\nLike this:\n\n{'code ' * 8}"
    assert [text[start:end][:10] for _, start, end in chunks_of(text, [], None, 100)] == ["First. Fir", "Like this:"]
    text = "12345 " * 100
    assert {each for _, start, end in chunks_of(text, [], None, 100) for each in text[start:end].split()} == {"12345"}
