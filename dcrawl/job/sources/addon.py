"""The source that stands for an ordinary spider under the add-on."""

from typing import ClassVar

from dcrawl.job.sources.base import Source
from dcrawl.job.sources.expect import Remedies


class AddonSource(Source):
    """An ordinary spider's items, as records."""

    remedies: ClassVar[Remedies] = Remedies("Mend the spider", "run the spider with `-s DCRAWL_ACCEPT=1`")

    key: str | None = None
    agent: str | None = None

    @property
    def url_templates(self) -> list[str]:
        return []

    @property
    def checked_fields(self) -> None:
        return None

    @property
    def pass_scope(self) -> str:
        return self.name

    @property
    def robots_agent(self) -> str | None:
        return self.agent
