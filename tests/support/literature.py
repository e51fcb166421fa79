"""Exports and collections of references. The works and their authors are made up."""

import json

from dcrawl.literature.imports.reading import read_references
from dcrawl.spooling.body import Body

TERNS = {"AU": ["De Luca, Franca", "Ødegård, Per"], "TI": "Nesting of little terns on shingle beaches", "JO": "Journal of Coastal Ecology", "PY": 2010, "VL": 7, "IS": 2, "SP": "73-80"}  # fmt: skip
SILT = {"AU": ["Writer, A."], "TI": "Silt and tides in small harbours", "JO": "Harbour Studies", "PY": 2021, "VL": 12, "SP": "45-67"}  # fmt: skip
KELP = {"AU": ["Author, B."], "TI": "Growth of kelp under warmer winters", "JO": "Seaweed", "PY": 2015, "VL": 3, "SP": "11-19"}  # fmt: skip


def ris(*entries):
    """Each is a dict by tag. A value of None leaves its tag out."""
    lines = []
    for entry in entries:
        for tag, values in {"TY": "JOUR", **entry, "ER": ""}.items():
            lines += [
                f"{tag}  - {each}" for each in (values if isinstance(values, list) else [values]) if each is not None
            ]
        lines.append("")
    return "\n".join(lines) + "\n"


def imported(content, name="a.ris"):
    """The cells of each record by its key, and all that was read."""
    read = read_references(Body(content.encode() if isinstance(content, str) else content), f"file:{name}")
    return {record.key: json.loads(record.values_json) for record in read.records}, read


def collect(project, contents, *sources, expect=0):
    """Write files, or remove those that are None, and run a job that reads the folder `in`."""
    (project.folder / "in").mkdir(exist_ok=True)
    for name, content in contents.items():
        path = project.folder / "in" / name
        path.unlink() if content is None else path.write_bytes(
            content.encode() if isinstance(content, str) else content
        )
    if not project.file.exists():
        project.write({"kind": "files", "paths": ["in"]}, *sources)
    return project.run(expect=expect)


def grouped(project):
    """By work id, the sorted keys of its members."""
    return {work["work_id"]: sorted(each["key"] for each in work["members"]) for work in project.ask("works")}
