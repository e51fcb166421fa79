"""The kinds of source. A kind is its model here, and the spider of the same name in `spiders/`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ValidationInfo

from dcrawl.job.sources.api import ApiSource
from dcrawl.job.sources.archive import ArchiveSource
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.database import DatabaseSource
from dcrawl.job.sources.feed import FeedSource
from dcrawl.job.sources.files import FilesSource
from dcrawl.job.sources.oai import OaiSource
from dcrawl.job.sources.post import PostSource
from dcrawl.job.sources.site import SiteSource
from dcrawl.job.values import AnyCase

KINDS: dict[str, type[Source]] = {
    "site": SiteSource,
    "api": ApiSource,
    "oai": OaiSource,
    "feed": FeedSource,
    "archive": ArchiveSource,
    "database": DatabaseSource,
    "files": FilesSource,
    "post": PostSource,
}


class _Kind(BaseModel):
    kind: Annotated[Literal[tuple(KINDS)], AnyCase]  # type: ignore[valid-type]


def of_its_kind(source: Any, info: ValidationInfo) -> Source:
    """Validate a source by the model that its `kind` names."""
    if isinstance(source, Source):
        return source
    return KINDS[_Kind.model_validate(source).kind].model_validate(source, context=info.context)
