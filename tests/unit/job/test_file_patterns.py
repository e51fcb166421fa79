"""The paths of a `files` source, and what they find."""

import pytest

from dcrawl.job.file_listing import FileLister
from dcrawl.job.file_patterns import parse_pattern

NAMES = [
    "p/a.pdf",
    "p/B.PDF",
    "p/c.docx",
    "p/x/y/d.pdf",
    "p/.n/e.pdf",
    "p/.f.pdf",
    "q [1]/g[2].pdf",
    "e\u0301/h.pdf",
    "~/i.pdf",
]


@pytest.fixture
def base(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [*NAMES, "../far/j.pdf"]:
        (path := tmp_path / "job" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return tmp_path / "job"


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("p/*.pdf", "p/B.PDF p/a.pdf"),
        ("p/?.{docx, odt}", "p/c.docx"),
        (".\\p\\**\\*.pdf", "p/B.PDF p/a.pdf p/x/y/d.pdf"),
        ("p/**.pdf", "p/B.PDF p/a.pdf p/x/y/d.pdf"),
        ("p/**/**/d.pdf", "p/x/y/d.pdf"),
        ("p/*/", "p/x/y/d.pdf"),
        ("p/x", "p/x/y/d.pdf"),
        ("p/x/**", "p/x/y/d.pdf"),
        ("p/.*.pdf", "p/.f.pdf"),
        ("**/.n/*", "p/.n/e.pdf"),
        ("p/.n", "p/.n/e.pdf"),
        ("q [1]/*[2].pdf", "q%20%5B1%5D/g%5B2%5D.pdf"),
        ("\u00e9/*", "%C3%A9/h.pdf"),
        ("./~/*", "%7E/i.pdf"),
        ("../far", "../far/j.pdf"),
        ("~/far/*", "~/far/j.pdf"),
        ("~/job/p/a.pdf", "p/a.pdf"),
        ("BASE/p/a.pdf", "p/a.pdf"),
        ("BASE/../far/j.pdf", "//HOME/far/j.pdf"),
    ],
)
def test_what_a_path_finds(base, written, found):
    pattern = parse_pattern(written.replace("BASE", str(base)), base)
    listing = FileLister(base).find([pattern])
    assert sorted(listing.files) == [f"file:{each}".replace("HOME", str(base.parent)) for each in found.split()]
    assert all(map(pattern.matches, listing.files)) and not pattern.matches("file:../other/a.pdf")
    assert not (listing.unreadable or listing.unmatched)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        (" ", "is empty"),
        ("papers\new", "control character"),
        ("C:\\papers", "Windows drive"),
        ("https://localhost/a.pdf", "is a URL"),
        ("~secret.DIR~/a", "has a secret"),
        ("*/../a", "after a wildcard"),
        ("{a,b}" * 40, "more than 100 choices"),
    ],
)
def test_what_is_no_path_is_refused(tmp_path, written, said):
    with pytest.raises(ValueError, match=said):
        parse_pattern(written, tmp_path)


def test_an_empty_folder_that_was_a_disk_is_unreadable_until_it_has_a_file(base):
    (base / "p/disk").mkdir()
    patterns = [parse_pattern("p", base)]
    assert not FileLister(base).find(patterns).unreadable
    listing = FileLister(base, mounts=["file:p/disk/"]).find(patterns)
    assert list(listing.unreadable) == listing.mounts == ["file:p/disk/"]
    (base / "p/disk/a.pdf").touch()
    listing = FileLister(base, mounts=listing.mounts).find(patterns)
    assert not (listing.unreadable or listing.mounts)


def test_a_path_in_the_output_folder_is_unreadable(base):
    listing = FileLister(base, base / "p").find([parse_pattern("p/x/**", base)])
    assert not listing.files and "output folder" in listing.unreadable["file:p/x/"].evidence
