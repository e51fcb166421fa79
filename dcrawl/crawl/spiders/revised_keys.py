"""Keys whose end changes when a record is revised, such as arXiv's `2101.00001v2`."""

import re

from dcrawl.crawl.spiders.history import History
from dcrawl.extract.datasets.listings import Listing
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.spooling.lists import SpooledList


def drop_revisions(listing: Listing, suffix: str, history: History) -> None:
    """Give each record the key that all its revisions share. One that the folder has under a whole key keeps that."""
    ending = re.compile(f"(?:{suffix})$")

    def with_shared_key(record: ReadRecord) -> ReadRecord:
        if (whole := record.key) and (stem := ending.sub("", whole)):
            stored = [key for key in history.keys_from(stem) if ending.sub("", key) == stem]
            record.key = whole if whole in stored else max(stored, key=lambda key: (len(key), key), default=stem)
        return record

    listing.records = SpooledList(map(with_shared_key, listing.records))
