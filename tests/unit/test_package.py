"""The shape of the source tree."""

import ast
import tomllib
from collections import Counter, defaultdict
from functools import cache

from support.project import ROOT

SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
MOST_MODULES = 22


def shipped_files():
    """Each module and data file, with the dotted name of its folder."""
    patterns = ["*.py", *SETUP["package-data"]["*"]]
    for package, top in SETUP["package-dir"].items():
        for path in sorted(path for pattern in patterns for path in (ROOT / top).rglob(pattern)):
            yield path, ".".join([package, *path.parent.relative_to(ROOT / top).parts])


@cache
def classes():
    """Each class at the top of a module, with the module's path."""
    modules = (path for path, _ in shipped_files() if path.suffix == ".py")
    statements = ((path, node) for path in modules for node in ast.parse(path.read_bytes()).body)
    found = [(str(path.relative_to(ROOT)), node) for path, node in statements if isinstance(node, ast.ClassDef)]
    assert found
    return found


def test_the_package_list_names_exactly_the_folders_that_a_wheel_needs():
    assert {package for _, package in shipped_files()} == set(SETUP["packages"])


def test_no_folder_is_crowded():
    sizes = Counter(package for path, package in shipped_files() if path.suffix == ".py" and path.stem != "__init__")
    assert sizes
    assert {package: size for package, size in sizes.items() if size > MOST_MODULES} == {}


def test_every_public_class_has_a_docstring():
    public = ((path, node) for path, node in classes() if not node.name.startswith("_"))
    assert [f"{path}: {node.name}" for path, node in public if not ast.get_docstring(node)] == []


def test_no_class_name_is_defined_twice():
    places = defaultdict(list)
    for path, node in classes():
        places[node.name].append(path)
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
