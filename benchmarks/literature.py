"""Importing generated searches and grouping them into works, whose true number is known."""

import json
import random
import sys
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase

from measuring import DCRAWL, measure, run_job, write_job

RECORDS = 50_000
MOST_SECONDS, MOST_MEGABYTES = 300, 2000  # of CPU time; for each command
_OPENINGS = ("A randomised controlled trial of", "Systematic review and meta-analysis of", "The effect of", "")
_RIS = "TY  - JOUR\nID  - {id}\n{people}TI  - {title}\nJO  - {journal}\nPY  - {year}\nVL  - {volume}\nSP  - {first}\nEP  - {last}\nDO  - {doi}\nAB  - {abstract}\nER  - \n\n"  # noqa: E501
_BIBTEX = "@article{{{id},\n author={{{people}}},\n title={{{title}}},\n journal={{{journal}}},\n year={year},\n volume={volume},\n pages={{{first}--{last}}},\n abstract={{{abstract}}}\n}}\n"  # noqa: E501
_MEDLINE = "PMID- {id}\n{people}TI  - {title}.\nJT  - {journal}\nDP  - {year} Jan\nVI  - {volume}\nPG  - {first}-{last}\nAID - {doi} [doi]\nAB  - {abstract}\n\n"  # noqa: E501


def _papers(count: int) -> Iterator[dict]:
    """Some names are very common, many titles start alike, and one paper in 25 is called "Editorial"."""
    dice = random.Random(0)
    words = ["".join(dice.choices(ascii_lowercase, k=dice.randint(4, 10))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def some(number: int) -> list[str]:
        return dice.choices(words, cum_weights=weights, k=number)

    for number in range(count):
        year, first = dice.randint(2010, 2024), 10 * number + 1
        yield {
            "id": number + 1,
            "names": [f"{name.title()}, {dice.choice('ABCDE')}" for name in some(dice.randint(1, 9))],
            "title": " ".join([dice.choice(_OPENINGS), *some(9)]).strip() if number % 25 else "Editorial",
            "journal": f"Journal of {dice.choice(words[:300]).title()}",
            "year": year,
            "volume": year - 2000,
            "first": first,
            "last": first + 8,
            "doi": f"10.5555/{number}",
            "abstract": " ".join(some(220)),
        }


def _write(folder: Path, records: int) -> int:
    """Three databases have found 100%, 40% and 27% of the papers, and use the same ids. Returns how many there are."""
    papers = list(_papers(records * 3 // 5))
    in_bibtex, in_medline = papers[: records * 6 // 25], papers[::-1][: records - len(papers) - records * 6 // 25]
    texts = {
        "a.ris": (_RIS.format(**each, people="".join(f"AU  - {name}\n" for name in each["names"])) for each in papers),
        "b.bib": (_BIBTEX.format(**each, people=" and ".join(each["names"])) for each in in_bibtex),
        "c.nbib": (
            _MEDLINE.format(**each, people="".join(f"FAU - {name}\n" for name in each["names"])) for each in in_medline
        ),
    }
    for name, entries in texts.items():
        (folder / name).write_text("".join(entries))
    return len(papers)


def time_works(folder: Path, records: int, require: Callable[[str, bool], None]) -> None:
    job = write_job(folder, {"kind": "files", "paths": ["*.{ris,bib,nbib}"]})
    papers = _write(folder, records)
    costs = {"run": run_job(job)}
    costs |= {name: measure([DCRAWL, name, folder / "out", "--json"], folder) for name in ("works", "cite")}
    for name, cost in costs.items():
        print(f"  dcrawl {name:<8}{cost.wall:7.1f} s {cost.cpu:7.1f} s of CPU {cost.megabytes:7.0f} MB")
        require(f"{name}: within the limits", cost.cpu < MOST_SECONDS and cost.megabytes < MOST_MEGABYTES)
    require("every entry is a record", costs["run"].counts["records"] == records)
    require("every paper is one work", len(json.loads(costs["works"].output)) == papers)


if __name__ == "__main__":
    time_works(Path(sys.argv[1]), int(sys.argv[2]), lambda aim, is_met: None if is_met else print("MISSED:", aim))
