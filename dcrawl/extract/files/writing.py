"""A file's content as the columns `text` and `page_starts`, and as the blocks that Markdown is written from."""

from itertools import accumulate

from dcrawl.extract.cleaning import clean_file_text
from dcrawl.extract.files.reading import Content
from dcrawl.extract.files.text_files import text_blocks
from dcrawl.extract.text.blocks import TextBlock
from dcrawl.extract.text.plain import plain_text


def file_text(content: Content) -> tuple[str, list[int] | None]:
    """The text, and where each page starts in it, if the file has pages. An empty page starts where the next does."""
    if content.source:
        return clean_file_text(content.source.text), None
    texts = [plain_text(blocks) for blocks in content.pages]
    text = "\n\n".join(filter(None, texts))
    starts = accumulate((len(each) + 2 if each else 0 for each in texts[:-1]), initial=0)
    return text, [min(start, len(text)) for start in starts] if content.is_paged else None


def file_blocks(content: Content) -> list[TextBlock]:
    """A text file is parsed only now, since its `text` needs no blocks. Raises TooManyCells."""
    return text_blocks(*content.source) if content.source else [block for page in content.pages for block in page]
