"""Who is told of a run, and of what."""

import logging
from enum import StrEnum, auto
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_serializer, field_validator, model_validator

from dcrawl.job.values import AnyCase, OneOrMore, Section
from dcrawl.masking import NO_SECRETS, TOKEN


class Event(StrEnum):
    """What can be said of a run. Several may hold."""

    ALERT = auto()
    FAILED = auto()
    CHANGE = auto()
    PARTIAL = auto()
    COMPLETE = auto()


class Recipient(Section):
    """A service that is sent a message."""

    url: str
    """An [Apprise URL](https://github.com/caronc/apprise/wiki), such as `slack://...`, `mailto://...` or `ntfy://...`."""
    on: Annotated[list[Annotated[Event, AnyCase]], OneOrMore, Field(min_length=1)] = [  # noqa: RUF012
        Event.ALERT,
        Event.FAILED,
        Event.CHANGE,
    ]
    """Any of `alert`, `failed`, `change`, `partial` and `complete`."""

    @model_validator(mode="before")
    @classmethod
    def _url_alone(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @field_validator("url")
    @classmethod
    def _known_to_apprise(cls, url: str, info: ValidationInfo) -> str:
        context = info.context or {}
        if not context.get("is_offline") and service_at(context.get("secrets", NO_SECRETS).reveal(url)) is None:
            raise ValueError("is no address that Apprise can send to, such as ntfy://HOST/TOPIC or json://HOST/PATH")
        return url

    @field_serializer("url")
    def _without_credentials(self, url: str) -> str:
        """Any part of such a URL may be the key to its channel, and every run records its job."""
        return url if TOKEN.fullmatch(url) else f"{url.partition('://')[0]}://masked"


def service_at(url: str) -> Any:
    """Apprise's object for it, if there is one. Nothing is sent."""
    import apprise

    logging.getLogger(apprise.LOGGER_NAME).propagate = False  # Its log quotes the URL.
    asset = apprise.AppriseAsset(storage_mode="memory", async_mode=False, http_redirects=False)
    return apprise.Apprise.instantiate(url.strip(), asset=asset)


def one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value
