"""Keeps what Inductor builds for itself between commands: ISA test programs and precompiled headers.

They are built in the probe's folder, moved to the user's cache once whole, and linked back.
So a build that was killed halfway is never found by a later command.
"""

import hashlib
import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

ISA_FOLDER = "isa"
_HEADERS = "tmp/torchinductor_*/precompiled_headers/*.[gp]ch"
_PARTS = (f"{ISA_FOLDER}/*/*.so", _HEADERS)
_KEPT = 4
_IN_USE_S = 24 * 3600


def toolchains_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "ctrack", "toolchains")  # noqa: PTH111


class Toolchain:
    def __init__(self, folder: Path, build: str) -> None:
        """`build` tells this interpreter and torch from others."""
        self._folder = folder
        self._store = toolchains_folder() / hashlib.sha256(os.fsencode(build)).hexdigest()[:16]
        with suppress(OSError):  # with no cache to write to, each command builds its own
            self._store.mkdir(parents=True, exist_ok=True)
            self._store.touch()
            for stored in _parts(self._store):
                link = folder / stored.relative_to(self._store)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(stored.absolute())
            _prune()
        self._whole = _parts(folder)

    def keep_new(self) -> bool:
        """After a process has ended well. True if it built something."""
        new = _parts(self._folder) - self._whole
        self._whole |= new
        for built in new:
            if built.suffix == ".pch":  # clang's remember the folder that they were built in
                continue
            stored = self._store / built.relative_to(self._folder)
            partial = stored.with_name(f"{threading.get_native_id()}.partial")
            with suppress(OSError):
                stored.parent.mkdir(parents=True, exist_ok=True)
                try:
                    partial.hardlink_to(built)
                except OSError:
                    shutil.copy(built, partial)
                partial.replace(stored)
        return bool(new)

    def drop_new(self) -> None:
        """After a process was killed, perhaps while it was building."""
        for built in _parts(self._folder) - self._whole:
            built.unlink()


def _parts(folder: Path) -> set[Path]:
    return {path for pattern in _PARTS for path in folder.glob(pattern)}


def _prune() -> None:
    """Headers take hundreds of megabytes, and a nightly torch needs new ones every day."""
    by_age = sorted(((path.stat().st_mtime, path) for path in toolchains_folder().iterdir()), reverse=True)
    for used, path in by_age[_KEPT:]:
        if time.time() - used > _IN_USE_S:
            shutil.rmtree(path, ignore_errors=True)
