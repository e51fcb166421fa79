"""What the benchmarks collect. nginx serves it all, so the server takes next to none of the machine."""

import json
import random
import string
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.nginx import nginx

RECORDS_A_PAGE = 200
_OAI = (
    '<?xml version="1.0" encoding="UTF-8"?><OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/">'
    "<responseDate>2026-01-01T00:00:00Z</responseDate><request>http://127.0.0.1/oai</request>{}</OAI-PMH>"
)
_DC = (
    '<oai_dc:dc xmlns:oai_dc="http://www.openarchives.org/OAI/2.0/oai_dc/" xmlns:dc="http://purl.org/dc/elements/1.1/">'
)


def vocabulary(size: int = 20_000) -> list[str]:
    dice = random.Random(0)
    return ["".join(dice.choices(string.ascii_lowercase, k=dice.randint(3, 10))) for _ in range(size)]


def works(count: int) -> Iterator[list[dict]]:
    """Pages of bibliographic records, each of about 650 bytes as JSON."""
    dice, words = random.Random(1), vocabulary()

    def text(length: int) -> str:
        return " ".join(dice.choices(words, k=length))

    def work(number: int) -> dict:
        day = f"{dice.randint(1990, 2025)}-{dice.randint(1, 12):02}-{dice.randint(1, 28):02}"
        return {
            "id": f"W{dice.getrandbits(20)}-{number}",
            "doi": f"10.5555/{number}",
            "title": text(8),
            "published": day,
            "cited_by": dice.randint(0, 500),
            "is_open": dice.random() < 0.5,
            "authors": [text(2) for _ in range(3)],
            "venue": {"name": text(3), "issn": f"{dice.randint(1000, 9999)}-0000"},
            "abstract": text(45),
        }

    for start in range(0, count, RECORDS_A_PAGE):
        yield [work(number) for number in range(start, min(start + RECORDS_A_PAGE, count))]


@contextmanager
def api(folder: Path, count: int) -> Iterator[str]:
    folder.mkdir(parents=True)
    for number, items in enumerate(works(count)):
        following = f"c{number + 1}" if (number + 1) * RECORDS_A_PAGE < count else None
        page = json.dumps({"total": count, "next": following, "items": items})
        (folder / f"page{f'c{number}' if number else ''}").write_text(page)
    rule = f"root {folder}; location = /works {{ default_type application/json; try_files /page$arg_cursor =404; }}"
    with nginx(folder, {"127.0.0.1": rule}) as [url]:
        yield f"{url}/works"


@contextmanager
def repository(folder: Path, count: int) -> Iterator[str]:
    folder.mkdir(parents=True)
    (folder / "Identify").write_text(_OAI.format("<Identify><granularity>YYYY-MM-DD</granularity></Identify>"))
    for number, items in enumerate(works(count)):
        token = f"t{number + 1}" if (number + 1) * RECORDS_A_PAGE < count else ""
        listed = (
            "".join(map(_oai_record, items)) + f'<resumptionToken completeListSize="{count}">{token}</resumptionToken>'
        )
        page = _OAI.format(f"<ListRecords>{listed}</ListRecords>")
        (folder / f"ListRecords{f't{number}' if number else ''}").write_text(page)
    rule = f"root {folder}; location = /oai {{ default_type text/xml; try_files /$arg_verb$arg_resumptionToken =404; }}"
    with nginx(folder, {"127.0.0.1": rule}) as [url]:
        yield f"{url}/oai"


def _oai_record(work: dict) -> str:
    elements = [("title", work["title"]), *(("creator", name) for name in work["authors"])]
    elements += [("description", work["abstract"]), ("publisher", work["venue"]["name"]), ("date", work["published"])]
    elements += [("type", "article"), ("identifier", f"doi:{work['doi']}"), ("language", "en")]
    header = f"<identifier>oai:bench:{work['id']}</identifier><datestamp>{work['published']}</datestamp>"
    body = "".join(f"<dc:{name}>{value}</dc:{name}>" for name, value in elements)
    return (
        f"<record><header>{header}<setSpec>all</setSpec></header><metadata>{_DC}{body}</oai_dc:dc></metadata></record>"
    )


@contextmanager
def endless_site(folder: Path, shared_words: int = 0) -> Iterator[str]:
    """Each page has 150 words and links to eleven new ones. The first `shared_words` are the same on all pages."""
    folder.mkdir(parents=True)
    words = [word + "${n}" * (place >= shared_words) for place, word in enumerate(vocabulary(150))]
    links = "".join(f"<a href=/p/${{n}}{letter}>{letter}</a> " for letter in "abcdefghijk")
    page = f"<html lang=en><title>Page ${{n}}</title><nav>{links}</nav><main><p>{' '.join(words)}</p></main></html>"
    with nginx(
        folder, {"127.0.0.1": f'location ~ ^/p/(?<n>\\w+)$ {{ default_type text/html; return 200 "{page}"; }}'}
    ) as [url]:
        yield f"{url}/p/x"
