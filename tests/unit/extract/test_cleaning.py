from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from dcrawl.extract import cleaning
from dcrawl.extract.cleaning import clean_line, clean_text
from dcrawl.extract.minhash import minhash


def test_cleaning_gives_one_form():
    assert (
        clean_text("\ufeff Cafe\u0301\xa0 au\u00ad lait\x00 \r\n\r\n\r\n\tmi\u200cx \ud800")
        == "Café au lait\n\nmi\u200cx \ufffd"
    )


TRICKY = st.text(st.sampled_from("ae1 \t\n\xa0\xad\u0301\u200b\u200d\u2028\ufeff\x00\x85é\ud800.,-"), max_size=12)


@given(TRICKY)
def test_a_line_is_cleaned_like_any_text(text):
    assert clean_line(text) == (" ".join(clean_text(text).split()) or None)


PIECES = ["one", "ΟΔΟΣ", "e\u0301", "東京", " ", "\n", "\r", "\n\n", "\x00", *",.;。\ud800😀"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_a_long_text_is_read_in_slices_as_it_would_be_whole(text):
    whole = cleaning.clean_text(text), cleaning.clean_file_text(text), minhash(text)
    with mock.patch.object(cleaning, "SLICE_CHARACTERS", 2):
        assert (cleaning.clean_text(text), cleaning.clean_file_text(text), minhash(text)) == whole
