"""Errors that are the user's to act on. Each knows its exit status and its HTTP status."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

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


def describe_invalid(error: ValidationError, most: int = 5) -> str:
    """Name each bad field and its fault, without repeating the input, which may be huge or secret."""
    faults = []
    for fault in error.errors(include_url=False, include_input=False)[:most]:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ")
        if fault.get("ctx", {}).get("pattern") == NO_CONTROL_CHARACTERS:
            message = "a name cannot hold a control character, such as NUL, a tab or a line break"
        faults.append(f"{field.lstrip('.')}: {message}" if field else message)
    if error.error_count() > most:
        faults.append(f"and {error.error_count() - most} more")
    return "; ".join(faults)
