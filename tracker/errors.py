"""Errors that are the user's to act on. Each knows its exit status and its HTTP status."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

NO_CONTROL_CHARACTERS = r"^[^\x00-\x1f\x7f]*$"


class TrackerError(Exception):
    """Could not measure, store or judge."""

    exit_status = 3
    http_status = 503


class InputError(TrackerError):
    """Bad usage or input."""

    exit_status = 2
    http_status = 422


class NotFoundError(InputError):
    http_status = 404


class ConflictError(InputError):
    http_status = 409


class TooLargeError(InputError):
    http_status = 413


@contextmanager
def refusing_invalid(prefix: str = "") -> Iterator[None]:
    """Turns pydantic's error into one for the user."""
    from pydantic import ValidationError  # `ctrack --help` does without

    try:
        yield
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        raise InputError(prefix + describe_faults(faults)) from None


def describe_faults(faults: Sequence[Mapping[str, Any]], most: int = 5) -> str:
    """Name each bad field and its fault, without repeating the input, which may be huge or secret."""
    described = []
    for fault in faults[:most]:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ")
        if fault.get("ctx", {}).get("pattern") == NO_CONTROL_CHARACTERS:
            message = "a name cannot hold a control character, such as NUL, a tab or a line break"
        described.append(f"{field.lstrip('.')}: {message}" if field else message)
    if len(faults) > most:
        described.append(f"and {len(faults) - most} more")
    return "; ".join(described)
