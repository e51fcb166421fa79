"""Search's hit rate at 5 on the Python manual, as Debian's python3.11-doc installs it.

    python benchmarks/search_quality.py FOLDER [--semantic]

The manual is served on loopback and collected into FOLDER, unless it is there already. A question is a hit if one of
the first five passages is from a page that search_questions.json names for it.
"""

import argparse
import json
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import dcrawl
from dcrawl.evidence.search.embeddings import Embedder
from dcrawl.evidence.search.index import open_index
from dcrawl.store.folder import Folder

MANUAL = Path("/usr/share/doc/python3.11/html")
BOOKS = ("tutorial", "library", "reference", "howto", "faq")


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def collect(output):
    pages = [page.relative_to(MANUAL) for book in BOOKS for page in sorted((MANUAL / book).glob("*.html"))]
    if not pages:
        sys.exit(f"{MANUAL} has no manual; install python3.11-doc")
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=MANUAL)) as server,
        tempfile.TemporaryDirectory() as scratch,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f"http://127.0.0.1:{server.server_port}/{page}" for page in pages]
        source = {"name": "manual", "kind": "site", "urls": urls, "max_depth": 0, "max_pages": None, "render": "never"}
        job = Path(scratch) / "job.json"
        job.write_text(json.dumps({"name": "manual", "politeness": {"delay": 0}, "sources": [source]}))
        dcrawl.run(job, output=output)
        server.shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--semantic", action="store_true", help="also by meaning, which embeds every passage once")
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        collect(arguments.folder)
    questions = json.loads(Path(__file__).with_name("search_questions.json").read_text())["questions"]
    print(f"{len(dcrawl.open(arguments.folder).documents(columns=['url']))} documents, {len(questions)} questions")
    with open_index(Folder.existing(arguments.folder)) as index:
        ways = {"words": lambda query: index.search(query, 5)}
        if arguments.semantic:
            embedder = Embedder()
            index.embed(embedder, lambda done, total: print(f"embedded {done} of {total}", file=sys.stderr))
            ways["meaning alone"] = lambda query: index.hits(index.by_meaning(query, embedder), 5)
            ways["both (--semantic)"] = lambda query: index.search(query, 5, embedder)
        for name, search in ways.items():
            missed = [
                each["question"]
                for each in questions
                if not {urlsplit(hit.url).path[1:] for hit in search(each["question"])} & set(each["pages"])
            ]
            print(f"{name}: {len(questions) - len(missed)} of {len(questions)}")
            print("".join(f"  missed: {question}\n" for question in missed), end="")


if __name__ == "__main__":
    main()
