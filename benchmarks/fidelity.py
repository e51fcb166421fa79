"""Whether every code block and table cell of three manuals is in `text` and in the Markdown. `make bench-text`.

The HTML is read here with lxml, and the Markdown with markdown-it-py, so that dcrawl's own parser is not the judge.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import unicodedata
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import lxml.html
from markdown_it import MarkdownIt
from support.nginx import MANUALS
from support.project import ROOT

from dcrawl.extract.main_content import reading
from dcrawl.extract.page import PageRules, read_page

READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
CONTENT = '//div[@role="main"] | //article[contains(@class, "md-content__inner")] | //body[@id="docContent"]'
NOT_CONTENT = '//*[@class="navheader" or @class="navfooter" or @class="linenos" or @class="headerlink"]'
MKDOCS = {
    "site_name": "Manual",
    "use_directory_urls": False,
    "theme": {"name": "material", "font": False, "features": ["content.code.copy", "navigation.footer"]},
    "markdown_extensions": [
        *("admonition", "footnotes", "def_list", "pymdownx.details", "pymdownx.superfences", "pymdownx.caret"),
        {"toc": {"permalink": True}},
        {"pymdownx.tabbed": {"alternate_style": True}},
        {"pymdownx.highlight": {"anchor_linenums": True, "line_spans": "__span", "pygments_lang_class": True}},
    ],
}
# The ways in which Material for MkDocs can wrap a code block.
WRAPPINGS = ("{}", '=== "One"\n\n{}\n\n=== "Two"\n\n{}', '??? note "Closed"\n\n{}', "!!! tip\n\n{}", "1.  Step\n\n{}")


def build_site(mkdocs, folder):
    """dcrawl's own manual, with its code in tabs, closed panels and lists, and with line numbers."""
    shutil.copytree(ROOT / "docs", folder / "docs", ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    for name in ("README.md", "CONTRIBUTING.md", "configs/skills/dcrawl/SKILL.md"):
        shutil.copy(ROOT / name, folder / "docs")
    blocks = iter(range(10**6))

    def wrapped(found):
        number = next(blocks)
        code = f"```{found[1] or 'text'}" + ' linenums="1"' * (number % 3 == 0) + f"\n{found[2]}```"
        wrapping = WRAPPINGS[number % len(WRAPPINGS)]
        return wrapping.replace("{}", code if wrapping == "{}" else re.sub(r"(?m)^", "    ", code))

    for page in sorted((folder / "docs").glob("*.md")):
        page.write_text(re.sub(r"(?ms)^```(\w*)\n(.*?)^```", wrapped, page.read_text()))
    (folder / "mkdocs.yml").write_text(json.dumps(MKDOCS))
    subprocess.run([mkdocs, "build", "--quiet"], cwd=folder, check=True, capture_output=True)
    return folder / "site"


def signs(text):
    """A cell's characters, less white space and what dcrawl adds to show raised text and list items."""
    return re.sub(r"[\s\u200b\xad^_()\[\]-]", "", unicodedata.normalize("NFKC", text))


def code_of(pre):
    for line_break in pre.iter("br"):
        line_break.tail = "\n" + (line_break.tail or "")
    return unicodedata.normalize(
        "NFC", re.sub(r"\A(?: *\n)+", "", pre.text_content().replace("\xa0", " ").replace("\u200b", "")).rstrip()
    )


def is_plain_grid(table):
    """Whether each of its rows must be a line with the same cells in the same places."""
    rows = table.findall(".//tr")
    is_regular = not table.xpath(".//table | .//ul | .//ol | .//*[@colspan > 1 or @rowspan > 1]")
    return is_regular and table.find(".//th") is not None and len(rows) > 1 and min(map(len, rows)) > 1


def places(cells):
    return "\t".join(map(signs, cells)).rstrip("\t")


def compare(path, counts, missed):
    body = path.read_bytes()
    page = read_page(body, "http://localhost/page", {"content-type": "text/html"}, PageRules(None, markdown=True))
    tree = lxml.html.fromstring(body)
    for element in tree.xpath(NOT_CONTENT):
        element.drop_tree()
    shown = lxml.html.fromstring(f"<div>{READER.render(page.markdown or '')}</div>")
    text, shown_code = page.text or "", "\n".join(pre.text_content() for pre in shown.iter("pre"))
    lines = {places(line.split("\t")) for line in text.splitlines()}
    shown_rows = {places(cell.text_content() for cell in row) for row in shown.iter("tr")}
    text_signs, shown_signs = signs(text), signs(shown.text_content())
    shown_code += "\n".join(code.text_content() for code in shown.xpath("//td//code"))

    def check(kind, wanted, in_text, in_markdown):
        counts[kind] += 1
        for where, found in (("text", in_text), ("Markdown", in_markdown)):
            if wanted not in found:
                missed.append(f"{path.name}: {kind} not in the {where}: {wanted[:100]!r}")

    for content in tree.xpath(CONTENT):
        for code in filter(None, map(code_of, content.iter("pre"))):
            check("code blocks", code, text, shown_code)
        for cell in content.iter("td", "th"):
            if wanted := signs(cell.text_content()):
                check("cells", wanted, text_signs, shown_signs)
        for table in filter(is_plain_grid, content.iter("table")):
            for row in filter(None, (places(cell.text_content() for cell in row) for row in table.iter("tr"))):
                check("rows with each cell in its column", row, lines, shown_rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mkdocs", help="the program, with mkdocs-material")
    parser.add_argument("--model", action="store_true", help="as if dcrawl did not know these templates")
    arguments = parser.parse_args()
    if arguments.model:
        patch.object(reading, "templated_content", lambda tree: ([], [])).start()
    has_missed = False
    with tempfile.TemporaryDirectory() as scratch:
        folders = [*MANUALS.values(), build_site(Path(arguments.mkdocs).absolute(), Path(scratch))]
        for name, folder in zip(("Python", "PostgreSQL", "mkdocs-material"), folders, strict=True):
            counts, missed = Counter(), []
            for path in sorted(Path(folder).rglob("*.html")):
                counts["pages"] += 1
                compare(path, counts, missed)
            print(f"{name}: {', '.join(f'{count:,} {kind}' for kind, count in counts.items())}; {len(missed)} missed")
            print(*(f"  {each}\n" for each in missed[:: len(missed) // 20 + 1]), sep="", end="")
            has_missed |= bool(missed) or not counts["code blocks"]
    sys.exit(has_missed and not arguments.model)


if __name__ == "__main__":
    main()
