"""`auth`: how an API's requests get their access token."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from dcrawl.job.values import AnyCase, OneOrMore, Parameter, Section, WebAddress
from dcrawl.masking import TOKEN
from dcrawl.protocols.templates import placeholders


class Auth(Section):
    """OAuth 2 with client credentials."""

    type: Annotated[Literal["oauth2"], AnyCase]
    """`oauth2`."""
    token_url: WebAddress
    """The token endpoint."""
    client_id: str
    """The client's identifier."""
    client_secret: str
    """Its secret, written as `${NAME}`."""
    scope: Annotated[list[str], OneOrMore] | None = None
    """The scopes to ask for."""
    params: dict[str, Parameter] = Field(default_factory=dict)
    """More parameters for the token request, such as `audience`."""
    client_auth: Annotated[Literal["auto", "basic", "body"], AnyCase] = "auto"
    """Whether the credentials go in a `basic` header or in the `body`. `auto` tries both, in that order."""

    @field_validator("client_secret")
    @classmethod
    def _is_kept_secret(cls, value: str) -> str:
        if not TOKEN.fullmatch(value):
            raise ValueError("is a password, and would be recorded; write ${CLIENT_SECRET}, and set that variable")
        return value

    @field_validator("token_url")
    @classmethod
    def _is_one_address(cls, value: str) -> str:
        if any(placeholders(value)):
            raise ValueError("has a placeholder, where none is filled")
        return value
