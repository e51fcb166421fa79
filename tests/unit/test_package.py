"""The shape of the source tree."""

import tomllib

from support.project import ROOT

SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]


def shipped_files():
    """Each module and data file, with the dotted name of its folder."""
    patterns = ["*.py", *SETUP["package-data"]["*"]]
    for package, top in SETUP["package-dir"].items():
        for path in sorted(path for pattern in patterns for path in (ROOT / top).rglob(pattern)):
            yield path, ".".join([package, *path.parent.relative_to(ROOT / top).parts])


def test_the_package_list_names_exactly_the_folders_that_a_wheel_needs():
    assert {package for _, package in shipped_files()} == set(SETUP["packages"])
