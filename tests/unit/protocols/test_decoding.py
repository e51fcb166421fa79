import pytest

from dcrawl.protocols.decoding import UTF_8, decode

FRENCH = "Où est la bibliothèque? Elle est à côté du café, derrière l'église où les élèves répètent. " * 4
POLISH = "Zażółć gęślą jaźń, powiedział świętokrzyski żołnierz, który późno wrócił do Łodzi. " * 4


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("£51.77", "cp1252"), ("A naïve 10µm", "cp1252"), (FRENCH, "cp1252"), ("Россия, Украина.", "cp1251")],
    ids=range(4),
)
@pytest.mark.parametrize("markup", [True, False])
def test_text_that_names_no_encoding_is_guessed(text, encoding, markup):
    assert decode(text.encode(encoding), markup=markup) == (text, False)


def test_a_guess_among_latin_encodings_is_doubtful_but_a_declaration_is_not():
    assert decode(POLISH.encode("cp1250")) == (POLISH, True)
    assert decode(POLISH.encode("cp1250"), "text/plain; charset=windows-1250", markup=False) == (POLISH, False)
    assert not decode(f"<meta charset=windows-1250>{POLISH}".encode("cp1250")).is_doubtful


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (FRENCH.encode() + b"\xff.", "text/html"),
        ('<?xml version="1.0" encoding="ISO-8859-1"?><a>é</a>'.encode(), ""),
        (FRENCH.encode(), "text/csv; charset=ISO-8859-1"),
        (FRENCH.encode("cp1252"), UTF_8),
        (FRENCH.encode("utf-16-le"), ""),
        (b"Text", "text/html; charset=iso-2022-kr"),
    ],
    ids=["stray byte", "wrong declaration", "wrong header", "not UTF-8", "no byte order mark", "retired encoding"],
)
def test_garbled_text_is_doubtful(body, content_type):
    assert decode(body, content_type).is_doubtful


def test_a_replacement_character_that_was_written_is_no_fault():
    assert decode("a \ufffd b".encode()) == ("a \ufffd b", False)


def test_plain_text_may_quote_a_meta_tag():
    text = 'It began with <meta charset="latin1">, said René.'
    assert decode(text.encode(), markup=False) == (text, False)
