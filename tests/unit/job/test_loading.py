"""Job files as people write them, and what they are told when one is wrong."""

import json

import pytest

from dcrawl.errors import UsageError
from dcrawl.job.loading import job_for_urls, load_job, select_sources

CLEAN = """\
name: shop
sources:
  - name: pages
    kind: site
    urls:
      - https://shop.example/café
    max_depth: 3
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content):
        path = tmp_path.relative_to(tmp_path) / "job.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_job(path)

    return load


SAME = {
    "name": "shop",
    "sources": [{"name": "pages", "kind": "site", "urls": ["https://shop.example/café"], "max_depth": 3}],
}


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("  ", "\xa0\xa0"),
        CLEAN.replace(": ", ":\xa0").replace("- ", "-\xa0"),
        f"```yaml\n{CLEAN}```\n",
        "---\n" + CLEAN + "...\n",
        CLEAN + "    allow:\n    # - /docs/\npoliteness:\n",
        CLEAN.replace("https://", ""),
        CLEAN.replace("https://shop", "HTTPS://SHOP"),
        CLEAN.replace("\n      - https", " https"),
        CLEAN.replace("kind: site", "kind: Site").replace("3", "'3'"),
        CLEAN.replace("    max_depth: 3", "    <<: {max_depth: 3, name: other}"),
        json.dumps(SAME),
        json.dumps(SAME, indent="\t", ensure_ascii=False),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_job(load, saved):
    assert load(saved).as_json() == load(CLEAN).as_json()


def test_a_value_has_the_type_of_its_key_not_yamls_guess(load):
    text = (
        CLEAN.replace("shop\n", "007\n", 1).replace("pages", "no") + "    follow_external: no\n    deny: [2020-01-01]\n"
    )
    job = load(text + "limits: {max_body_bytes: 1_000_000}\nsettings: {A: 3, B: '3', C: no, D: true, E: {F: 0.5}}")
    assert (job.name, job.sources[0].name, job.sources[0].deny) == ("007", "no", ["2020-01-01"])
    assert job.sources[0].follow_external is False and job.limits.max_body_bytes == 1_000_000
    assert job.settings == {"A": 3, "B": "3", "C": "no", "D": True, "E": {"F": 0.5}}
    assert load(json.dumps({**SAME, "contact": "\U0001f600 \\ud83d"})).contact == "\U0001f600 \\ud83d"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("    max_page: 1", 'job.yaml:8: unknown key "max_page" in source "pages"; did you mean "max_pages"?'),
        ("    maxPages: 1", 'did you mean "max_pages"?'),
        ("    delay: 2", 'job.yaml:8: unknown key "delay" in source "pages"; it belongs under "politeness"'),
        ("politeness:\n  hosts:\n    a.example: {dely: 2}", 'job.yaml:10: unknown key "politeness.hosts.a.example.dely"; did'),
        ("    fields:\n      price: {css: b, tpye: int}", 'job.yaml:9: unknown key "fields.price.tpye" in source "pages"'),
        ("    fields: {price: {css: b, type: flaot}}", 'did you mean "float"?'),
        ("    fields: {Score: b}", "is the name of a built-in column"),
        ("    fields: {price: b, Price: i}", "differ only in case"),
        ("    fields: {price: {css: b, locale: 'xx_YY'}}", "is not a locale"),
        ("    fields:\n      price: #price", 'job.yaml:9: missing key "fields.price.css"'),
        ("    fields: {price: b}\n    key: prize", 'job.yaml:9: "key" in source "pages": "prize" must be one of the fields'),
        ("    rows: tr", "needs `fields`"),
        ("    next_page: 'a['", "is not a CSS selector"),
        ("    deny: ['*.pdf']", "is not a regular expression"),
        ("    deny:\n      - *.pdf", "put quotes around"),
        ('    deny: ["\\d+"]', "use single quotes"),
        ("    max_pages: 0", '"max_pages" in source "pages" must be greater than or equal to 1, not "0"'),
        ("    max_pages: 1,000", "no unit or thousands separator"),
        ("    max_depth: 4", 'job.yaml:8: key "max_depth" is given twice; it is also on line 7'),
        ("    sitemaps: true", "must be `auto` or a list"),
        ("    sitemaps: [ftp://shop.example/a]", "is not an http or https address"),
        ("    sitemaps: [https://a.example https://b.example]", "holds several addresses"),
        ("    sitemaps: ['https://me:pw@shop.example/']", "never logs in"),
        ("  - {name: Pages, kind: site, urls: a.example}", 'job.yaml:8: two sources are named "Pages"'),
        ("  - {name: ../up, kind: site, urls: a.example}", "as it names a folder"),
        ("  - {name: b, kind: site}", 'job.yaml:8: source "b" needs `urls`'),
        ("  - {name: b, kind: sight, anything: 1}", 'job.yaml:8: "kind" in source "b" must be "site", "api", "oai", "feed", "archive", "database", "files" or "post", not "sight"; did you mean "site"?'),
        ("  - just text", "source 2 must be a map"),
        ("politeness: {delay: 2s}", '"politeness.delay" must be a number such as 1.5, with no unit, not "2s"'),
        ("politeness: {delay: nan}", "finite"),
        ("politeness: {hosts: {'https://a.example': {delay: 2}}}", "no scheme, port or path"),
        ("politeness:\n\tdelay: 2", "indent with spaces"),
        ("settings: {ROBOTSTXT_OBEY: false}", "robots.txt is always obeyed"),
        ("contact: ${NOT_SET_ANYWHERE}", 'job.yaml:8: "contact" needs the environment variable NOT_SET_ANYWHERE'),
        ("contact: {{value}}", "put quotes around a value that starts with {{"),
        ("contact: !!python/object/apply:os.getcwd []", "tags are not read"),
        ("---\nname: other", "a file holds one job"),
        ("settings: " + "[" * 5000, "at most 32 levels"),
        ("settings:\n  a0: &a0 [x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)), "at most"),
        ("settings:\n  a0: &a0 [x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000)), "at most 32"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_a_mistake_is_named_with_its_line_and_its_remedy(load, more, message):
    with pytest.raises(UsageError) as refusal:
        load(CLEAN + more)
    assert message in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "a job is a map"),
        ("- a\n- b", "a job is a map"),
        (CLEAN.encode("cp1252"), "job.yaml:6: the file is not UTF-8"),
        (b"PK\x03\x04\x00", "not a YAML or JSON file"),
        ("#" * 20_000_001, "larger than 20,000,000 bytes"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_job_is_refused(load, content, message):
    with pytest.raises(UsageError, match=message):
        load(content)


def test_all_mistakes_are_reported_at_once_in_order(load):
    with pytest.raises(UsageError) as refusal:
        load(CLEAN.replace("name: shop", "nme: shop") + "workers: lots")
    assert [line.split(": ")[0] for line in str(refusal.value).splitlines()] == [
        "job.yaml:1",
        "job.yaml:1",
        "job.yaml:8",
    ]


def test_variables_come_from_the_environment_and_secrets_stay_out_of_the_job(load, monkeypatch):
    for name, value in {"HOST": "shop.example", "KEY": "hush-hush", "DEPTH": "5", "TINY": "ab"}.items():
        monkeypatch.setenv(name, value)
    job = load(
        CLEAN.replace("shop.example/café", "${env:HOST}/?k=${KEY}").replace("3", "${env:DEPTH}") + "contact: $${KEY}"
    )
    assert job.sources[0].urls == ["https://shop.example/?k=~secret.KEY~"]
    assert (job.sources[0].max_depth, job.contact) == (5, "${KEY}") and "hush" not in str(job.as_json())
    with pytest.raises(UsageError, match="secret in its host"):
        load(CLEAN.replace("shop.example", "${HOST}"))
    with pytest.raises(UsageError, match="at least 4 characters"):
        load(CLEAN + "contact: ${TINY}")
    monkeypatch.setenv("TINY", " ")
    with pytest.raises(UsageError, match="TINY, which is empty"):
        load(CLEAN + "contact: ${TINY}")


def test_the_output_is_relative_to_the_job_file(tmp_path):
    (tmp_path / "job.yaml").write_text(CLEAN)
    assert load_job(tmp_path / "job.yaml").folder == tmp_path / "out" / "shop"
    assert job_for_urls(["localhost:8000/a"]).sources[0].urls == ["http://localhost:8000/a"]
    assert str(job_for_urls(["https://www.shop.example/a"]).folder) == "out/www.shop.example"


@pytest.mark.parametrize(
    ("keys", "limit"),
    [("", 30), ("max_pages: 500", None), ("max_pages: null", None), ("max_pages: 500\n    max_pages_per_host: 9", 9)],
)
def test_the_default_limit_for_a_host_holds_only_without_max_pages(load, keys, limit):
    assert load(f"{CLEAN}    {keys}").sources[0].per_host_limit == limit


def test_a_source_is_chosen_by_name_or_by_being_the_only_one_of_its_kind(load):
    job = load(CLEAN + "  - {name: more, kind: site, urls: a.example}")
    assert [source.name for source in select_sources(job, "more", "site")] == ["more"]
    with pytest.raises(UsageError, match="-a source=NAME"):
        select_sources(job, kind="site")
    with pytest.raises(UsageError, match="choose from pages, more"):
        select_sources(job, "less")
