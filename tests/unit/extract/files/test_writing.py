from dcrawl.extract.files.formats import read_text_file
from dcrawl.extract.files.reading import Content, FileRules
from dcrawl.extract.files.text_files import line_blocks
from dcrawl.extract.files.writing import file_blocks, file_text
from dcrawl.extract.text.markdown import markdown

URL = "http://localhost/file"


def both(text, media_type, url=URL):
    content = read_text_file(text, media_type, url, FileRules())
    return file_text(content)[0], markdown(file_blocks(content), url)


def test_a_text_file_keeps_its_layout():
    text = "Tides *today*\nare high\n\n  06:10   4.2 m\n  18:40   4.0 m"
    assert both(text, "text/plain") == (
        text,
        "Tides \\*today\\*  \nare high\n\n```\n  06:10   4.2 m\n  18:40   4.0 m\n```",
    )
    assert both('{"a": 1}', "application/ld+json")[1] == '```json\n{"a": 1}\n```'


def test_csv_is_a_table_in_markdown():
    text = 'Boat;Berth;Fee\n"Tern; II";;1,5'
    assert both(text, "text/csv") == (text, "| Boat | Berth | Fee |\n| --- | --- | --- |\n| Tern; II |  | 1,5 |")


def test_a_markdown_file_reads_the_same():
    text = "# Fees\n\n5. Pay **now**\n\n```sh\nmake  fees\n```"
    assert both(text, "text/plain", f"{URL}.md") == (text, text)
    assert both(f"---\ntitle: Fees\n---\n{text}", "text/markdown")[1] == f"```yaml\ntitle: Fees\n```\n\n{text}"


def test_an_empty_page_starts_where_the_next_does():
    pages = [line_blocks(text) for text in ("One\n\n\n  two", "", "Three", "")]
    assert file_text(Content(pages, is_paged=True)) == ("One\n\n  two\n\nThree", [0, 12, 12, 17])
