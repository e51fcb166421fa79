import pytest

from dcrawl.errors import UsageError
from dcrawl.job.job_file import read_job_file

TEXT = "name: a\ntitle: Café <meta charset=koi8-r>\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_job_file_is_read_in_any_unicode_encoding_that_editors_offer(tmp_path, encoding):
    (tmp_path / "job.yaml").write_text(TEXT, encoding)
    file = read_job_file(tmp_path / "job.yaml")
    assert (file.data["title"], file.line_of(("title",))) == ("Café <meta charset=koi8-r>", 2)


def test_a_job_files_encoding_is_never_guessed(tmp_path):
    (tmp_path / "job.yaml").write_text(TEXT, "cp1252")
    with pytest.raises(UsageError, match=r"job\.yaml:2: the file is not UTF-8"):
        read_job_file(tmp_path / "job.yaml")
