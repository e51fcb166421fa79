import pytest

from dcrawl.protocols.delimited import BadRow, DelimitedText


def cells(text, is_header=None):
    return [row.cells for row in DelimitedText.detect(text, is_header).rows()]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_any_usual_separator_and_line_end_give_the_same_rows(separator, end):
    text = f'Title{end}a{separator}b{end}"1,;|"{separator} 2{end}\x1a'
    assert cells(text) == [["Title"], ["a", "b"], ["1,;|", "2"]]


def test_a_stated_separator_and_then_a_known_header_count_for_more_than_even_rows():
    assert cells("sep=,\n1,5;2,5") == [["1", "5;2", "5"]]
    assert cells("1,5;2,5") == [["1,5", "2,5"]]
    assert cells("id,a;b\n1,x;y", lambda row: "id" in row) == [["id", "a;b"], ["1", "x;y"]]


def test_each_row_knows_its_line_also_below_a_title():
    table = DelimitedText.detect('sep=;\n"A" title\na;b\n"1\n2";3\n4;5').from_line(3)
    assert [row.line for row in table.rows()] == [3, 4, 6]


def test_a_quote_that_is_never_closed_is_refused_with_its_line():
    with pytest.raises(BadRow, match="line 2: unexpected end"):
        cells('a,b\n1,"2\n3,4\n')
