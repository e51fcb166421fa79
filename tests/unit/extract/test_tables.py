import pytest
from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.main_content.reading import tables_in


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ('<tr><td colspan="">a<td colspan="2;">b<tr><td>c<td>d<td>e', [["a", "b", "b"], ["c", "d", "e"]]),
        ('<tr><td colspan="100%">a<tr><td>b<td>c', [["a", "a"], ["b", "c"]]),
        ('<tr><td rowspan="2">a<td>b<tr><td>c<tr><td>d<td rowspan="9">e', [["a", "b"], ["a", "c"], ["d", "e"]]),
        (
            '<tfoot><tr><td>z</tfoot><tbody><tr><td rowspan="0">a<td>b<tr><td>c</tbody>',
            [["a", "b"], ["a", "c"], ["z", ""]],
        ),
        ('<tr><td><span style="display:none">0001</span>1<br>2<td>&nbsp;<td>x<b>y</b>', [["1 2", "", "xy"]]),
        ("<tr><td>12<div>34</div><td>10<sup>3</sup><td>1<sup>st</sup>", [["12 34", "10^3", "1st"]]),
    ],
)
def test_spans_are_resolved_and_every_cell_is_kept_as_displayed(cells, expected):
    assert [table["rows"] for table in tables_in(LexborHTMLParser(f"<table>{cells}</table>"))] == [expected]
