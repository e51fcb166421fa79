"""Every key that takes CSS, XPath or JMESPath refuses one that does not parse, with its line."""

import json

import pytest
import yaml

from dcrawl.errors import UsageError
from dcrawl.job.loading import load_job

HERE = "HERE"
URL = "http://localhost:1/"
SITE, API = {"kind": "site", "urls": [URL], "fields": {"a": "b"}}, {"kind": "api", "url": URL, "key": "id"}
EITHER = [{"rows": HERE}, {"next_page": HERE}, {"fields": {"a": HERE}}]
CSS = [{"fields": {"a": {"css": HERE}}}, {"fields": {"a": {"css": "b", "fields": {"c": HERE}}}}]
CSS += [{"actions": [{"click": HERE}]}, {"actions": [{"wait_for": HERE}]}]
FIELDS = [{"fields": {"a": HERE}}, {"fields": {"a": {"path": "a", "item": HERE}}}]
IN_APIS = [
    *({key: HERE} for key in ("records", "key", "total", "error", "throttled", "final", "opt_out")),
    *FIELDS,
    {"paginate": {"type": "next_url", "path": HERE}},
    {"paginate": {"type": "page", "has_more": HERE}},
    {"params": {"since": "{{since}}"}, "incremental": {"start": "0", "path": HERE}},
    *({"then": {"url": URL + "{{keys}}", key: HERE}} for key in ("records", "key")),
    *({"children": {"c": {"records": "c", **keys}}} for keys in ({"records": HERE}, {"key": HERE}, *FIELDS)),
]
EMBEDDED = [{"css": "b", "path": HERE}, {"css": "b", "path": "c", "fields": {"d": HERE}}]
SOURCES = {
    "css": [SITE | keys for keys in EITHER + CSS],
    "xpath": [
        *(SITE | keys for keys in [*EITHER, {"fields": {"a": {"xpath": HERE}}}]),
        *({"kind": "oai", "url": URL} | keys for keys in FIELDS),
        *(API | keys for keys in IN_APIS),
    ],
    "json": [
        *(API | keys for keys in IN_APIS),
        *(SITE | {"fields": {"a": field}} for field in EMBEDDED),
        {"kind": "database", "url": "sqlite:///boats.db", "query": "SELECT 1", "fields": {"a": HERE}},
    ],
}
SOUND = {"css": "li.a > b:not([c='d.'])", "xpath": "./a.b[. = 'c.']/..", "json": "a[?b == 'c.'].d"}
BAD = {
    "css": ["a[", "", "a >", "a,,b", "a::txt", "a::attr(href", ".md:flex"],
    "xpath": ["//a[", "//a/", "//a[b and foo()]", "//a[@b='c]"],
    "json": ["a[", "", "a..b", "a.b.", "a.[0]", "a[?b=1]", "$.a", "a[].foo(b)"],
}


def load(folder, source, path):
    text = yaml.safe_dump({"name": "j", "sources": [{"name": "s", **source}]}, sort_keys=False)
    (folder / "boats.db").touch()
    (folder / "job.yaml").write_text(text.replace(HERE, json.dumps(path)))
    try:
        load_job(folder / "job.yaml")
    except UsageError as error:
        line = text[: text.index(HERE)].count("\n") + 1
        assert f"job.yaml:{line}: " in str(error)
        return str(error)


@pytest.mark.parametrize("language", SOURCES)
def test_a_path_that_does_not_parse_is_refused_with_its_line(tmp_path, language):
    for source in SOURCES[language]:
        assert load(tmp_path, source, SOUND[language]) is None
        assert [path for path in BAD[language] if not load(tmp_path, source, path)] == [], source


def test_a_selector_that_would_fail_only_on_a_match_is_refused(tmp_path):
    assert "namespace prefix" in load(tmp_path, SITE | {"rows": HERE}, "a[xlink|href]")
