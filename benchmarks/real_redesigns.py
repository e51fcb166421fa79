"""How `probe` does on saved pages of real sites, and `repair` after a redesign of each listing among them.

    python benchmarks/real_redesigns.py FOLDER [--half 0|1]

FOLDER has ID.html.gz for each line of truth.jsonl.gz, which gives its `id`, `url` and `type`. A listing is read by the
job that probe proposes. Then a tenth of its rows go, a fifth of its prices change, and every class, id and data
attribute gets another name. A mended field is right if it reads what the old selector reads without those new names.
"""

import argparse
import gzip
import hashlib
import json
import random
import re
from collections import Counter
from pathlib import Path

from dcrawl.extract.datasets.fields import pick_rows
from dcrawl.extract.locating.known import KnownRow
from dcrawl.extract.locating.locators import Locator, rows_at
from dcrawl.extract.locating.mending import RecordRules, attach_earlier, diagnose
from dcrawl.extract.locating.new_listing import propose_listing
from dcrawl.extract.locating.spots import html_page
from dcrawl.job.sources.site_fields import SiteField


def hashed(name):
    return "x" + hashlib.sha256(name.encode()).hexdigest()[:4] + "9z"


def update(page, rows, price, rng):
    for row in rows_at(page, Locator(rows)):
        element = row.node.root
        if rng.random() < 0.1:
            element.getparent().remove(element)
        elif price and rng.random() < 0.2 and (text := row.node.css(price.css).xpath("string()").get()):
            amount = re.search(r"\d[\d.,]*", text)
            for each in element.iter("*") if amount else ():
                other = "1" + amount[0] if len(amount[0]) < 6 else "2" + amount[0][1:]
                each.text = each.text and each.text.replace(amount[0], other)


def redesign(page):
    root = page.node.root
    for element in root.iter("*"):
        for name, value in element.items():
            if name in ("class", "id"):
                element.set(name, " ".join(map(hashed, value.split())))
            elif re.fullmatch(r"data-[\w-]+", name):
                element.set(f"data-{hashed(name)}", element.attrib.pop(name))


def repair(html, url, keys, seed):
    """The fate of `rows` and of each field that the redesign breaks."""
    rules = tuple(SiteField.model_validate(field).rule(name) for name, field in keys["fields"].items())
    before, after = html_page(html, url), html_page(html, url)
    reading = RecordRules(Locator(keys["rows"]), rules, keys.get("key"))
    known = [KnownRow(row.values, url) for row in pick_rows(before.node, keys["rows"], rules, before.base)]
    attach_earlier(reading, [before], known)
    update(after, keys["rows"], next((rule for rule in rules if rule.name == "price"), None), random.Random(seed))
    truth = [row.values for row in pick_rows(after.node, keys["rows"], rules, after.base)]
    redesign(after)
    mends = {"".join(mend.field): mend for mend in diagnose(reading, [after], known, len(known)).mends}
    if "" in mends and not mends[""].new:
        return {"rows": "refused"}
    rows = mends[""].new.selector if "" in mends else keys["rows"]
    mended = tuple((rule.name in mends and mends[rule.name].new) or rule for rule in rules)
    read = [row.values for row in pick_rows(after.node, rows, mended, after.base)]
    if len(read) != len(truth):
        return {"rows": f"wrong: {len(read)} rows for {len(truth)} by {rows}" if "" in mends else "missed"}
    fates = {"rows": "right"} if "" in mends else {}
    for rule, new in zip(rules, mended, strict=True):
        errors = sum(mine[rule.name] != true[rule.name] for mine, true in zip(read, truth, strict=True))
        if new is not rule:
            fates[rule.name] = f"wrong: in {errors} of {len(read)} by {new.css}" if errors else "right"
        elif errors:
            fates[rule.name] = f"refused: {mends[rule.name].reason}" if rule.name in mends else "missed"
    return fates


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), default=1, help="even ids (tuned on), or odd ones")
    parser.add_argument("--types", nargs="+", help="only pages of these types")
    arguments = parser.parse_args()
    pages, proposed, fates = Counter(), Counter(), Counter()
    for line in gzip.decompress((arguments.folder / "truth.jsonl.gz").read_bytes()).splitlines():
        truth = json.loads(line)
        if int(truth["id"]) % 2 != arguments.half or truth["type"] not in (arguments.types or [truth["type"]]):
            continue
        html = gzip.decompress((arguments.folder / f"{truth['id']}.html.gz").read_bytes()).decode(errors="replace")
        listing = propose_listing(html_page(html, truth["url"]))
        pages[truth["type"]] += 1
        proposed[truth["type"]] += bool(listing)
        if listing and truth["type"] in ("listing", "collection"):
            found = repair(html, truth["url"], listing.keys, truth["id"])
            print(truth["id"], {name: fate for name, fate in found.items() if fate != "right"}, flush=True)
            fates.update(fate.partition(":")[0] for fate in found.values())
    print("Taken for listings:", ", ".join(f"{name} {proposed[name]} of {count}" for name, count in pages.items()))
    print("Broken selectors:", json.dumps(fates))


if __name__ == "__main__":
    main()
