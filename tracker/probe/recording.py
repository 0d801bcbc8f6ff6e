"""The start of `ctrack record` in a script's process. Until that imports torch, it does next to nothing."""

from __future__ import annotations

import os
import sys
from typing import Any

from .hooks import when_imported

EVENTS = "CTRACK_RECORD_EVENTS"
CACHES = "CTRACK_RECORD_CACHES"
# Inherited, so that a script's children and workers go by its name.
SCRIPT = "CTRACK_RECORD_SCRIPT"


def install() -> None:
    events, caches = os.environ[EVENTS], os.environ.get(CACHES)
    _name_script()

    def watch(torch: Any) -> None:
        from .watching import Watcher

        _name_script()  # with -m, Python had not found the file yet
        Watcher(events).install(torch)

    def move_default_cache(module: Any) -> None:
        module.default_cache_dir = lambda: caches

    when_imported("torch", watch)
    if caches:
        # Precompiled headers follow only TMPDIR, which stays the user's: the script may keep results there.
        when_imported("torch._inductor.runtime.cache_dir_utils", move_default_cache)


def _name_script() -> None:
    """Launchers such as torchrun are installed, or have no suffix."""
    script = os.path.abspath((getattr(sys, "argv", None) or [""])[0])  # noqa: PTH100
    if script.endswith(".py") and "-packages" + os.sep not in script:
        os.environ.setdefault(SCRIPT, script)
