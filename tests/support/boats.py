"""A collection of two passes with every kind of row and field, for queries and exports."""

from contextlib import contextmanager

from .in_process import InProcessProject
from .over_time import serving
from .pages import page, words
from .project import api, site
from .web import Answer, as_json

TYPES = {"name": "string", "crew": "int", "draught": "float", "tags": "list", "built": "date", "afloat": "bool"}
TERN = {"id": 1, "name": "Tern'); DROP TABLE s1; --", "crew": 2**53 + 1, "draught": 1.5, "tags": ["a,b", '"c"'], "built": "1999-01-02", "afloat": True}  # fmt: skip
SKUA = {"id": 2, "name": "Skúa \\N 100%s \U0001f6a2", "tags": [], "note": "nul \0 here"}
FIRST = [TERN, SKUA | {"crew": 3}, {"id": 3, "name": "Sunk"}]
SECOND = [TERN, SKUA, {"id": 4, "name": "New"}]


def write_job(project, types=TYPES, **keys):
    fields = {name: {"path": name, "type": kind} for name, kind in types.items()}
    return project.write(site(project.url + "/"), api(project.url + "/boats", fields=fields), **keys)


@contextmanager
def first_pass(folder):
    """`project.routes` then gives the second."""
    project = InProcessProject(folder)
    project.routes = {
        "/": page("Home", "/same", "/twin", "/edited", "/gone", "/denied"),
        "/same": page("Same"),
        "/twin": page("Twin", text=words("Same")),
        "/denied": Answer("No", 403),
        "/boats": as_json({"items": FIRST}),
        "*": lambda visit: page(visit.target),
    }
    with serving(project.routes) as server:
        project.url = server.url
        write_job(project).run()
        project.routes |= {
            "/edited": page("Edited"),
            "/gone": Answer("Gone", 410),
            "/boats": as_json({"items": SECOND}),
        }
        yield project
