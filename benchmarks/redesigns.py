"""How often a redesign of a listing is an alert and is repaired rightly, and how often an ordinary update is an alert.

    PYTHONPATH=tests python benchmarks/redesigns.py [--first SEED] [--redesigns N] [--updates N]

Each seed makes a listing and its second day (tests/support/redesigns.py), which are served on loopback and collected by
whole runs. Any 30 seeds in a row have each of the five layouts under each of the six kinds of redesign.
"""

import argparse
import json
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from support.in_process import InProcessProject
from support.redesigns import first_day, redesigned, try_out, updated
from support.web import Site


def outcomes(seeds, second_day):
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder, closing(Site("127.0.0.1", {})) as server:
            before = first_day(seed)
            outcome = try_out(InProcessProject(Path(folder)), server, before, second_day(before))
        print(seed, outcome, flush=True)
        yield outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=9000, metavar="SEED")
    parser.add_argument("--redesigns", type=int, default=60, metavar="N")
    parser.add_argument("--updates", type=int, default=30, metavar="N")
    arguments = parser.parse_args()
    redesigns = list(outcomes(range(arguments.first, arguments.first + arguments.redesigns), redesigned))
    updates = list(outcomes(range(arguments.first, arguments.first + arguments.updates), updated))
    groups = {
        f"redesigns that broke {what}": [each for each in redesigns if each.broke == what]
        for what in ("fields", "paging", "nothing")
    } | {"ordinary updates": updates}
    for name, group in groups.items():
        counts = {"alerts": sum(each.alerted for each in group), "good rows kept": sum(each.kept for each in group)}
        print(f"{len(group)} {name}:", json.dumps({**counts, "repair": Counter(each.repair for each in group)}))


if __name__ == "__main__":
    main()
