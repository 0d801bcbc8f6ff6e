"""A page's state, which its URL holds in full."""

from typing import Annotated, Any, Self, get_origin
from urllib.parse import urlencode

from fastapi import Request
from pydantic import BaseModel, Field, StringConstraints

from tracker.errors import refusing_invalid
from tracker.fields import Name

PageNumber = Annotated[int, Field(ge=1, le=1_000_000)]
Names = Annotated[list[Name], Field(max_length=200)]
Text = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00]*$")]


class View(BaseModel):
    @classmethod
    def of(cls, request: Request) -> Self:
        """A form sends its unset fields as empty, and those take their defaults."""
        given: dict[str, Any] = {}
        for name, value in request.query_params.multi_items():
            if value and (field := cls.model_fields.get(name)):
                repeats = get_origin(field.annotation) is list
                given[name] = [*given.get(name, ()), value] if repeats else value
        with refusing_invalid():
            return cls.model_validate(given)

    def query(self, **changes: Any) -> str:
        """This view with some fields changed; None resets one."""
        return query_string(**self.model_dump(exclude_defaults=True) | changes)


def query_string(**fields: Any) -> str:
    return "?" + urlencode({name: value for name, value in fields.items() if value not in (None, "")}, True)


class Slice(BaseModel):
    """The part of a long list that one page shows. A page past the end is the last one."""

    total: int
    size: int
    asked: int

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))

    @property
    def number(self) -> int:
        return min(self.asked, self.last)

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def stop(self) -> int:
        return min(self.start + self.size, self.total)
