import json

import pytest
from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.json_ld import json_ld_in
from dcrawl.extract.metadata import read_metadata
from dcrawl.extract.structured import structured_data

THING = {"@type": "Article", "datePublished": "2021-03-04", "url": "https://a.example/*b*/", "name": "x,] --> ;"}
TEXT = json.dumps(THING)


@pytest.mark.parametrize(
    "script",
    [
        f"{TEXT};",
        f"[{TEXT}] ; \n",
        f"<!--\n{TEXT}\n-->",
        f"<!--{TEXT};//-->",
        f"<![CDATA[{TEXT}]]>",
        f"//<![CDATA[\n{TEXT}\n//]]>",
        f"/* <![CDATA[ */ {TEXT}; /* ]]> */",
        f"<!-- written by a plug-in [2.1] -->\n{TEXT}",
        f"// from {{theme}}\n{TEXT}",
        f"\ufeff{TEXT[:-1]}, // the last\n}}",
        f"{TEXT}}}",
    ],
)
def test_wrapped_json_ld_is_read(script):
    html = f'<script type="application/ld+json">{{broken</script><script type="application/ld+json">{script}</script>'
    tree = LexborHTMLParser(html)
    assert json.loads(structured_data(html, tree, "https://a.example/"))["json-ld"] == [THING]
    assert read_metadata(tree).published == "2021-03-04"


def test_every_value_of_a_script_is_read():
    html = f'<script type="application/ld+json">{TEXT};\n{TEXT},{TEXT}</script>'
    assert json.loads(structured_data(html, LexborHTMLParser(html), "https://a.example/"))["json-ld"] == [THING] * 3


@pytest.mark.parametrize("opening", ["/* ", "<!--;", '\\"'])
def test_a_script_that_closes_nothing_is_read_once(opening):
    assert json_ld_in(LexborHTMLParser(f'<script type="application/ld+json">{opening * 300_000}</script>')) == []
