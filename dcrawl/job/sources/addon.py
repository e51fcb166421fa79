"""The source that stands for an ordinary spider under the add-on."""

from dcrawl.job.sources.base import Source


class AddonSource(Source):
    """An ordinary spider's items, as records."""

    key: str | None = None
    agent: str | None = None

    @property
    def url_templates(self) -> list[str]:
        return []

    @property
    def robots_agent(self) -> str | None:
        return self.agent
