"""Fields by CSS, XPath and embedded JSON."""

import json

import pytest
from support.pages import page
from support.project import api, site
from support.web import as_json

from dcrawl.extract.datasets.fields import pick_rows
from dcrawl.extract.datasets.selectors import parse_for_selectors
from dcrawl.job.sources.site import SiteSource

BASE = "https://shop.example/boats/all"
LIST = """<h1>Boats</h1><table><tr><th>Name</th><th>Fee</th></tr>
<tr class="boat" id="t"><td><a href="tern#top">Tern</a></td><td>4</td></tr>
<tr class="boat" id="g"><td><a href="/gull">Gull</a></td><td>7</td></tr></table>"""


def source(**keys):
    return SiteSource.model_validate({"name": "s", "kind": "site", "urls": [BASE], **keys})


def picked(html, field, rows=None):
    return pick_rows(parse_for_selectors(html), rows, source(fields={"f": field}, rows=rows).field_rules, BASE)


def values(html, field, rows=None):
    return [row.values["f"] for row in picked(html, field, rows)]


@pytest.mark.parametrize("rows", [".boat", "//tr[td]"])
@pytest.mark.parametrize(
    ("xpath", "expected"),
    [
        ("//a", ["Tern", "Gull"]),
        ("//td[2]", ["4", "7"]),
        ("(//td)[last()]/text()", ["4", "7"]),
        ("//tr[@class = 'boat'] [td]/@id", ["t", "g"]),
        ("//@href", ["tern#top", "/gull"]),
        ("//b | //a", ["Tern", "Gull"]),
        ("concat(//a, ' // ', //td[2] * 2 div count(//td))", ["Tern // 4", "Gull // 7"]),
        ("td[count(//th[.='Fee']/preceding-sibling::th) + 1]", ["4", "7"]),
        ("//td[2] > 5", ["false", "true"]),
        ("count(*//a)", ["1", "1"]),
        ("/html//h1", ["Boats", "Boats"]),
        ("//a/ancestor::body/h1", ["Boats", "Boats"]),
        ("//a[re:test(., '^G') and not(has-class('x'))]", ["Gull"]),
        ("//h1", []),
        ("number(//a)", []),
    ],
)
def test_xpath_in_a_row_reads_that_row(xpath, expected, rows):
    assert values(LIST, {"xpath": xpath}, rows) == expected


@pytest.mark.parametrize(
    "script",
    [
        '{"item": {"left": 0}}',
        '<!-- {"item": {"left": 0}}; -->',
        '//<![CDATA[\n{"item": {"left": 0}, "note": "a\nb", "ratio": NaN}\n//]]>',
        'window.STATE = {"item": {"left": 0}, "note": "};"};',
        'var other = {"a": [1]}; if (x) {go()}; window["STATE"]={"item": {"left": 0}}; start();',
        "// old = {item: {left: 9}}\nnote = 'x = {item: {left: 8}}'; s = s || {item: {left: 0, /* } */ go: f(1, {}),},};",
        'start("shop", {"item": {"left": 0}})',
        'const s = JSON.parse("{\\"item\\": {\\"left\\": 0}}")',
        "const s = JSON.parse('{\\x22item\\x22: {\\u0022left\\u0022: 0}}')",
    ],
)
def test_a_path_reads_the_json_in_a_script(script):
    html = f"<script>[1]</script><script>nothing()</script><script>{script}</script>"
    for css in ("script", "script::text"):
        assert values(html, {"css": css, "path": "item.left", "type": "int"}) == [0]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "x = {a: 'it\\'s', 'b c': [.5, -2, !0, undefined,], 3: null}",
            {"a": "it's", "b c": [0.5, -2, True, None], "3": None},
        ),
        (
            "x = {a: 2 * 3, b: 1+2, c: 'x' + y, d() {return 1}, ...e, f: [1][0], g: 1}",
            {**dict.fromkeys("abcf"), "g": 1},
        ),
        ('x = {"all": [{"id": 1}, {"id": 2}, {"id"', None),
        ('{"all": [{"id": 1}, {"id": 2}, {"id"', None),
        ("x = " + "[" * 100_000, None),
    ],
    ids=range(5),
)
def test_a_script_gives_only_what_it_plainly_states(script, expected):
    found = values(f"<script>{script}</script>", {"css": "script", "path": "@", "type": "json"})
    assert list(map(json.loads, found)) == ([expected] if expected else [])


def test_a_path_may_name_the_variable_and_a_list_takes_every_match():
    html = """<script>a = {"id": "x  y"}; b = {"id": 2}</script><i data-x='{"id": [3, 4]}'></i><i data-x='{"id": 5}'></i>"""
    assert values(html, {"css": "script", "path": "id"}) == ["x  y"]
    assert values(html, {"css": "script", "path": "b.id"}) == ["2"]
    assert values(html, {"xpath": "//@data-x", "path": "id", "type": "list"}) == [["3", "4", "5"]]
    [row] = picked(html, {"css": "i::attr(data-x)", "path": "id", "type": "int"})
    assert (row.values, row.data, row.invalid) == ({"f": None}, {"f": [3, 4]}, ["f"])


def test_nested_fields_are_a_list_of_typed_objects():
    inner = {"key": "//a", "fee": {"css": "td + td", "type": "int"}, "cells": {"css": "td + td", "fields": {"t": "*"}}}
    [row] = picked(LIST.replace("7", "free"), {"css": "tr", "fields": inner})
    assert json.loads(row.values["f"]) == [
        {"key": "Tern", "fee": 4, "cells": [{"t": "4"}]},
        {"key": "Gull", "fee": None, "cells": [{"t": "free"}]},
    ]
    assert row.invalid == ["f"] and row.data["f"][1]["fee"] == "free"
    html = '<script>{"sizes": [{"n": {"eu": 40}, "from": "2024-03-01"}, {}]}</script>'
    [value] = values(
        html, {"css": "script", "path": "sizes", "fields": {"n": "n.eu", "d": {"path": "from", "type": "date"}}}
    )
    assert json.loads(value) == [{"n": "40", "d": "2024-03-01"}]


@pytest.mark.parametrize("css", ["a::attr(href)", "a", "td"])
def test_a_url_is_made_absolute(css):
    expected = ["https://shop.example/boats/tern#top", "https://shop.example/gull"]
    assert values(LIST, {"css": css, "type": "url"}, ".boat") == expected


@pytest.mark.parametrize(
    "html", ["<p>Ask us</p>", '<p><a href="javascript:go()">Go</a></p>', '<p><a href="http://[">Go</a></p>']
)
def test_what_is_no_address_does_not_fit_a_url(html):
    [row] = picked(html, {"css": "p", "type": "url"})
    assert (row.values, row.invalid) == ({"f": None}, ["f"])


def test_urls_are_resolved_against_the_base_and_the_reply(serve, project):
    html = page("Boats", body='<base href="/fleet/"><a class="b" href="tern">Tern</a>')
    server = serve({"/": html, "/v1/boats": as_json({"items": [{"id": 1, "link": "../gull"}]})})
    project.write(
        site(server.url, max_depth=0, fields={"link": {"css": ".b", "type": "url"}}),
        api(server.url + "/v1/boats", fields={"link": {"path": "link", "type": "url"}}),
    )
    project.run()
    assert [row["link"] for row in project.rows("records/s0")] == [server.url + "/fleet/tern"]
    assert [row["link"] for row in project.rows("records/s1")] == [server.url + "/gull"]


def test_a_css_field_keeps_its_shape():
    assert source(fields={"a": "b", "c": {"css": "d", "type": "int"}}).shape["fields"] == {
        "a": {"css": "b"},
        "c": {"css": "d", "type": "int"},
    }


@pytest.mark.parametrize(
    ("kind", "field", "expected"),
    [
        ("site", "{xpath: '//a['}", "is not XPath"),
        ("site", "{xpath: \"//a[b and ends-with(., 'x')]\"}", "Unregistered function"),
        ("site", "{xpath: '//a[contains(.)]'}", "number of arguments"),
        ("site", "{xpath: '//a/b[og:c]'}", "namespace prefix"),
        ("site", "{xpath: '//a[b and $c]'}", "no variables"),
        ("site", "{xpath: \"//a[re:test(., '(')]\"}", "is not XPath"),
        ("site", "{css: '//a'}", "looks like XPath"),
        ("site", "{css: a, xpath: b}", "keep one"),
        ("site", "{path: a}", 'missing key "fields.f.css"'),
        ("site", "{css: a, path: 'a/b'}", "is not JMESPath"),
        ("site", "{css: a, path: 'a[?lenght(b)]'}", "Unknown function"),
        ("site", "{css: a, fields: {b: 'c['}}", '"fields.f.fields.b.css"'),
        ("site", "{css: a, fields: {b: {tpye: int}}}", 'did you mean "type"'),
        ("site", "{css: a, fields: {b: {path: c}}}", 'missing key "fields.f.fields.b.css"'),
        ("site", "{css: a, path: b, fields: {c: {css: d}}}", "takes a path too"),
        ("site", "{css: a, type: int, fields: {b: c}}", "make it JSON"),
        ("api", "'a[].length(b, c)'", "argument"),
        ("oai", "'a[lower-case(.)]'", "Unregistered function"),
    ],
)
def test_a_field_that_cannot_be_read_is_refused_with_its_line(project, kind, field, expected):
    where = "urls" if kind == "site" else "url"
    text = f"name: j\nsources:\n- name: s\n  kind: {kind}\n  {where}: http://localhost:1/\n  fields:\n    f: {field}\n"
    (project.folder / "bad.yaml").write_text(text)
    said = project.dcrawl("check", "bad.yaml", expect=2).stderr
    assert "bad.yaml:7: " in said and expected in said
