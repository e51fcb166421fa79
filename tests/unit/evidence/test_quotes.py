"""Where a quote may be cut."""

import pytest

from dcrawl.audit.quotes import find_quote, still_holds
from dcrawl.evidence.passages import words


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
