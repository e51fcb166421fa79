"""Where a quote may be cut, and quotes that were copied from Markdown."""

import re

import pytest
from support.pages import guide
from support.pages import words as made_up_words

from dcrawl.audit.quotes import find_quote, still_holds
from dcrawl.evidence.claims.markdown_quotes import find_markdown_quote
from dcrawl.evidence.search.passages import words
from dcrawl.extract.text.html import html_blocks
from dcrawl.extract.text.markdown import markdown
from dcrawl.extract.text.plain import plain_text


@pytest.mark.parametrize(
    ("text", "whole", "cut"),
    [
        ("We counted 10^6 cells.", ["10^6", "counted 10^6 cells"], ["counted 10", "6 cells", "10^", "^6 cells"]),
        ("about 10^-3 m", ["10^-3 m"], ["10", "3 m", "-3 m", "10^-"]),
        ("about 10⁻³ m", ["10⁻³"], ["about 10", "³ m"]),
        ("a plot of 5 m^2 each", ["5 m^2"], ["5 m", "2 each"]),
        ("so e^(n+1) grows", ["e^(n+1)", "grows"], ["so e", "e^(n", "n+1", "1) grows", "(n+1) grows"]),
        ("(a+b)^2^k", ["(a+b)^2^k"], ["(a+b)", "(a+b)^2"]),
        ("Add Na^+ ions", ["Na^+ ions"], ["Add Na"]),
        ("drink H₂O now", ["H₂O"], ["drink H", "O now", "H₂"]),
        ("let a_n and a_(n+1) be", ["a_n", "a_(n+1)"], ["let a", "n and", "and a_", "a_(n", "1) be"]),
        ("Now ~~20~~ 15 euros", ["Now ~~20~~ 15", "15 euros", "~~20~~"], ["20", "Now 20", "~20"]),
        ("~~It opens in May.~~ It is shut. ~~Soon.~~", ["It is shut."], ["opens in May"]),
        ("Boat\tFee\nTern\t\t45\t100", ["Tern 45", "100"], ["Tern45", "4"]),
        ("some 12 500 000 people", ["12 500 000"], ["some 12", "500 000 people", "12 500"]),
        ("add 1/2 cup", ["1/2 cup"], ["add 1", "2 cup"]),
        ("at 1e-5 or .5 mm", ["1e-5", ".5 mm"], ["at 1e", "5 or", "5 mm"]),
        ("-5 degrees", ["-5 degrees"], ["5 degrees"]),
        ("It is shut.^3 In 2019 300 came", ["It is shut.", "In 2019", "300 came"], ["3 In"]),
        ("- 5 boats\n- pages 3-5, a ^ b", ["5 boats", "pages 3", "a"], []),
    ],
)
def test_a_quote_cannot_be_cut_so_that_it_says_something_else(text, whole, cut):
    assert [quote for quote in whole + cut if find_quote(quote, text)] == whole


def test_a_later_place_counts_where_the_first_is_cut():
    assert find_quote("10 or 10", "2^10 or 10 or 10") == "10 or 10"


def test_a_claim_that_an_earlier_version_allowed_still_verifies():
    assert still_holds("counted 10", "We counted 10^6") and not still_holds("counted 1", "We counted 10")


def test_search_takes_lowered_digits_for_plain_ones():
    assert words("CO₂ in H₂O") == words("co2 in H2O") == ["co2", "in", "h2o"]


BLOCKS = html_blocks(guide().body.replace(made_up_words("steps", 400), ""))[0][2:]
TEXT, MARKDOWN = plain_text(BLOCKS), markdown(BLOCKS, "http://localhost/")


def from_markdown(quote, text=TEXT):
    return find_markdown_quote(quote, MARKDOWN, TEXT, text)


@pytest.mark.parametrize(
    ("quote", "evidence"),
    [
        ("See [the **new** rates](http://localhost/rates?a=%281%29) first", "See the new rates first"),
        ("See [the **new** rates](http://loc", "See the new rates"),
        (r"host/rates?a=%281%29) first[\[1\]](", "first[1]"),
        (r"for 2\*3 nights, *per_boat*", "for 2*3 nights, per_boat"),
        ("`` a[0](x) * `b` `` ![the quay](http://localhost/p.png) in all", "a[0](x) * `b` in all"),
        ("| Boat | Depth | Note | | --- | --- | --- | | [Tern]", "Boat\tDepth\tNote\nTern"),
        ("| Heron | | 10^6 |", "Heron\t\t10^6"),
        ("## Steps 4. Open the **valve**. - Slowly", "Steps\n\n4. Open the valve.\n  - Slowly"),
        (r"> 1\. Mind > \# the gap", "1. Mind\n# the gap"),
        ("```python def fee(*boats, **more):", "def fee(*boats, **more):"),
        ("| Heron | | 10", None),
        ("5 | a", None),
        ("See [the **ne", None),
        ("See [the **new** rates](http://other.example/)", None),
        ("http://localhost/tern", None),
        ("the quay", None),
    ],
)
def test_words_from_the_markdown_are_found_in_the_text(quote, evidence):
    assert from_markdown(quote) == evidence


def test_any_run_of_the_markdowns_words_gives_evidence_that_holds():
    tokens = [each.span() for each in re.finditer(r"\S+", MARKDOWN)]
    for (start, _), (_, end) in zip(tokens, tokens[12:], strict=False):
        assert still_holds(from_markdown(MARKDOWN[start:end]) or "", TEXT), MARKDOWN[start:end]


def test_an_earlier_text_may_lay_the_same_words_out_differently_but_not_change_a_number():
    earlier = "Boat | Depth | Note\nTern | 5 | a | b\nHeron 106\nSteps\nOpen the valve.\nSlowly"
    assert from_markdown("4. Open the **valve**. - Slowly", earlier) == "Open the valve.\nSlowly"
    assert from_markdown("| Boat | Depth |", earlier) == "Boat | Depth"
    assert from_markdown("tern) | -5 | a", earlier) is from_markdown("| Heron | | 10^6", earlier) is None
