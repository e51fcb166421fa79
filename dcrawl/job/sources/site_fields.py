"""Fields that are read from a page by a selector."""

from typing import Any, ClassVar, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator
from pydantic_core import InitErrorDetails

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.fields import FieldRule
from dcrawl.extract.datasets.selectors import is_xpath
from dcrawl.job.sources.base import BaseField
from dcrawl.job.values import Css, HtmlXPath, JsonPath


class SiteField(BaseField):
    """A field that a CSS selector or an XPath finds."""

    locator: ClassVar[str] = "css"

    css: Css | None = None
    """Selects the value: an element's text, `::text` or `::attr(name)`. A bare string in place of the map is this."""
    xpath: HtmlXPath | None = None
    """XPath 1.0 in place of `css`. A bare string that starts with `/`, `./` or `(` is this."""
    path: JsonPath | None = None
    """A JMESPath into the JSON that the selected script or attribute holds."""
    fields: dict[str, "SiteField"] = Field(default_factory=dict)
    """Makes the value a JSON list, with an object of these fields for each match. Below a `path`, they are paths."""

    @model_validator(mode="before")
    @classmethod
    def _bare_locator(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"xpath" if is_xpath(value) else "css": value}
        if not isinstance(value, dict) or not isinstance(inner := value.get("fields"), dict) or not inner:
            return value
        if value.get("path"):
            inner = {name: {"path": each} if isinstance(each, str) else each for name, each in inner.items()}
        return {"type": FieldType.JSON, **value, "fields": inner}

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.css and self.xpath:
            raise ValueError("has both `css` and `xpath`; keep one")
        if self.fields and (self.type is not FieldType.JSON or self.regex or self.locale):
            raise ValueError("has `fields`, which make it JSON; `type`, `regex` and `locale` go in those fields")
        for name, inner in self.fields.items():
            if self.path and (inner.css or inner.xpath):
                raise ValueError(f'has a `path`, so its field "{name}" takes a path too, not a selector')
            if not (inner.path if self.path else inner.css or inner.xpath):
                raise _missing("fields", name, "path" if self.path else "css")
        return self

    @property
    def origin(self) -> str:
        selector = f"`{self.css or self.xpath}`"
        return f"`{self.path}` in {selector}" if self.path else selector

    def rule(self, name: str) -> FieldRule:
        nested = tuple(inner.rule(inner_name) for inner_name, inner in self.fields.items())
        return FieldRule(name, **{**dict(self), "fields": nested})


def _missing(*location: str) -> ValidationError:
    return ValidationError.from_exception_data("field", [InitErrorDetails(type="missing", loc=location, input=None)])


def _has_a_selector(field: SiteField) -> SiteField:
    if not (field.css or field.xpath):
        raise _missing("css")
    return field


HasSelector = AfterValidator(_has_a_selector)
