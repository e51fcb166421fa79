"""The source that stands for an ordinary spider under the add-on."""

from dcrawl.job.sources.base import Source

_SETTING_OF = {
    "delay": "DOWNLOAD_DELAY",
    "concurrency": "CONCURRENT_REQUESTS",
    "concurrency_per_host": "CONCURRENT_REQUESTS_PER_DOMAIN",
    "timeout": "DOWNLOAD_TIMEOUT",
    "retries": "RETRY_TIMES",
}
_OTHER_SETTINGS = {"key": "DCRAWL_KEY", "output": "DCRAWL_OUTPUT", "max_body_bytes": "DOWNLOAD_MAXSIZE"}


class AddonSource(Source):
    key: str | None = None
    agent: str | None = None

    @property
    def url_templates(self) -> list[str]:
        return []

    @property
    def robots_agent(self) -> str | None:
        return self.agent
