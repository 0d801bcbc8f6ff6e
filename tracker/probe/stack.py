"""Keeps the time of a compile from depending on how deep in the call stack it begins.

Since 3.11, CPython holds frames in chunks of 16 KiB, and maps and unmaps one each time that a call crosses a
chunk's end (https://github.com/python/cpython/issues/142183). Where an end falls in a hot loop is chance.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

# Chunks grow by doubling, so a frame of just over 1 MiB gets one with as much again for its callees.
_FRAME_WORDS = 1 << 17


def with_room(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with all that it calls in one chunk."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    call.__code__ = call.__code__.replace(co_stacksize=_FRAME_WORDS)
    return functools.wraps(function)(call)
