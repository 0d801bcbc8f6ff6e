"""The kinds of value that documents, requests and settings hold, each limited to what can be stored."""

import math
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

from tracker.errors import NO_CONTROL_CHARACTERS

MAX_NESTING = 16


def check_json(value: Any, path: str = "", depth: int = 0) -> Any:
    """Refuse what would not come back from storage as it went in."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{path or 'the value'} must be finite")
    if isinstance(value, int) and abs(value) >= 2**63:
        raise ValueError(f"{path or 'the value'} must fit in 64 bits")
    if isinstance(value, dict | list):
        if depth == MAX_NESTING:
            raise ValueError(f"{path} is nested more than {MAX_NESTING} deep")
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if item is not None and not isinstance(item, str):
                check_json(item, path or str(key), depth + 1)
    return value


def canonical_param(value: Any) -> Any:
    """16.0 is 16, but true is not 1."""
    if isinstance(value, list):
        return [canonical_param(item) for item in value]
    if isinstance(value, dict) or (isinstance(value, str) and "\0" in value):
        raise ValueError("a param is a number, true, false, null, text without NUL, or a list of those")
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _in_utc(time: datetime) -> datetime:
    if not 1970 < time.year < 9999:
        raise ValueError("the year must be after 1970 and before 9999")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


Name = Annotated[str, StringConstraints(min_length=1, max_length=200, pattern=NO_CONTROL_CHARACTERS)]
RunId = Annotated[str, StringConstraints(max_length=128, pattern=r"^[A-Za-z0-9][A-Za-z0-9._:+@-]*$")]
Time = Annotated[datetime, AfterValidator(_in_utc)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Json = Annotated[Any, AfterValidator(check_json)]
Param = Annotated[Json, AfterValidator(canonical_param)]
