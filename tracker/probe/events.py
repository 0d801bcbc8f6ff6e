"""How a measured process hands over what it saw: JSON lines in a file, so that a crash loses none."""

from __future__ import annotations

import json
import os
from typing import Any, Callable

Emit = Callable[..., None]


def event_writer(folder: str) -> Emit:
    """`emit(kind, **fields)` appends to FOLDER/PID.jsonl, so a forked child gets a file of its own."""

    def emit(kind: str, **fields: Any) -> None:
        line = json.dumps({"event": kind, **fields}, default=_plain, skipkeys=True)
        # Opened each time: the measured code may close descriptors that are not its own.
        with open(f"{folder}/{os.getpid()}.jsonl", "a", encoding="ascii") as file:  # noqa: PTH123
            file.write(line + "\n")

    return emit


def _plain(value: Any) -> Any:
    return sorted(value, key=str) if isinstance(value, (set, frozenset)) else str(value)
