"""Reads ctrack.toml. Each part of the product validates the sections that are its own."""

import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from tracker.errors import InputError, refusing_invalid

DEFAULT_CONFIG = Path("ctrack.toml")
_SECTIONS = ("thresholds", "worker", "environments", "schedules", "notifications")
Sections = TypeVar("Sections", bound=BaseModel)


def read_config(path: Path | None, sections: type[Sections]) -> Sections:
    """With no path, read ./ctrack.toml if there is one."""
    if path is None and not DEFAULT_CONFIG.exists():
        return sections.model_validate({})
    path = path or DEFAULT_CONFIG
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if unknown := [key for key in content if key not in _SECTIONS]:
            raise InputError(f"{path}: {unknown[0]}: no such section. There are: {', '.join(_SECTIONS)}")
        with refusing_invalid(f"{path}: "):
            return sections.model_validate(content)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: not TOML in UTF-8: {error}") from None
