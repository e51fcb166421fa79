"""Pages that come with status 200 but stand in the place of the content."""

from dcrawl.extract.block_pages.judging import block_page_in, find_block_page, is_login_address, wall_in_panel
from dcrawl.extract.block_pages.shells import needs_browser

__all__ = ["block_page_in", "find_block_page", "is_login_address", "needs_browser", "wall_in_panel"]
