"""For tests of a collection over time."""

import contextlib
import gzip
import hashlib
from dataclasses import replace

import pyarrow.parquet as pq

from .web import Answer, Site


@contextlib.contextmanager
def serving(routes, address="127.0.0.1"):
    """A Site for a fixture that outlives one test."""
    with contextlib.closing(Site(address, routes)) as server:
        yield server


def tagged(answer):
    """Serve an answer with an ETag, and 304 to whoever has it."""
    tag = f'"{hashlib.sha256(bytes(answer)).hexdigest()[:12]}"'

    def serve(visit):
        if visit.headers.get("if-none-match") == tag:
            return Answer(status=304, headers={"ETag": tag, "Content-Length": None}, content_type=None)
        return replace(answer, headers={**answer.headers, "ETag": tag})

    return serve


def traces(folder, word):
    """The files that hold a word, plainly or once they are unpacked."""

    def contents(path):
        yield path.read_bytes()
        if path.suffix == ".gz":
            yield gzip.decompress(path.read_bytes())
        if path.suffix == ".parquet" and path.parent.name != "staging":
            yield str(pq.read_table(path).to_pylist()).encode()

    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(
        str(path.relative_to(folder))
        for path in files
        if any(word.lower().encode() in content.lower() for content in contents(path))
    )


def history(folder, table, *more):
    """What a table says, less what differs from one collection of the same things to the next."""
    own = ("url", "title", "text", "archived_at", "access_method") if table == "documents" else ("key", "data")
    columns = ["source", "pass", "version", "change", *own, *more]
    return sorted(pq.read_table(folder / table, columns=columns).to_pylist(), key=str)
