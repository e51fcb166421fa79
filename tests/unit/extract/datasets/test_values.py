import pytest

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.values import convert


@pytest.mark.parametrize(
    ("text", "kind", "locale", "value"),
    [
        ("£51.77", "float", None, 51.77),
        ("1,299.50 USD", "float", None, 1299.5),
        ("1.299,50 €", "float", None, 1299.5),
        ("−1 299,5", "float", None, -1299.5),
        ("12,5", "float", None, 12.5),
        ("1,299", "float", "de", 1.299),
        ("1.299", "float", "de", 1299),
        ("1,299", "int", None, 1299),
        ("12,34,567", "int", None, 1234567),
        ("9007199254740993", "int", None, 9007199254740993),
        ("007", "int", None, 7),
        ("Yes", "bool", None, True),
        ('{"a": 1}', "json", None, '{"a": 1}'),
    ],
)
def test_a_value_is_converted(text, kind, locale, value):
    assert convert(text, FieldType(kind), locale) == value


@pytest.mark.parametrize(
    ("text", "kind", "locale"),
    [
        *(("1,299", "float", None), ("1.000", "int", None), ("1,000", "int", None), ("1.5", "float", "de")),
        *(("1.5", "int", None), ("3 of 5", "int", None), ("5 MIL", "int", None), ("1e999", "float", None)),
        *(("nan", "float", None), (str(2**64), "int", None), ("maybe", "bool", None), ("March 2024", "date", None)),
        ("{a}", "json", None),
    ],
)
def test_a_value_that_does_not_fit_or_is_ambiguous_is_refused(text, kind, locale):
    with pytest.raises(ValueError):
        convert(text, FieldType(kind), locale)
