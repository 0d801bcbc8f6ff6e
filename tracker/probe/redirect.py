"""Sends imports of one directory tree to another, whatever put that tree within the interpreter's reach."""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from typing import Any

from .hooks import spec_from_others


def redirect_imports(source: str, target: str) -> None:
    redirect = _Redirect(Path(source).resolve(), Path(target).resolve())
    sys.path[:] = [str(redirect.moved(entry) or entry) for entry in sys.path]
    sys.meta_path.insert(0, redirect)


class _Redirect:
    """An editable install may use a finder of its own, which never looks at sys.path."""

    def __init__(self, source: Path, target: Path) -> None:
        self.source, self.target = source, target
        # An environment that is kept inside the project is no part of the project's code.
        prefixes = {Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix)}
        self.staying = {folder for folder in (*prefixes, target) if source in folder.parents}

    def moved(self, name: str) -> Path | None:
        path = Path(name).resolve()
        folders = {path, *path.parents}
        if self.source not in folders or self.staying & folders or "site-packages" in path.parts:
            return None
        return self.target / path.relative_to(self.source)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = spec_from_others(self, name, path, target)
        if spec is None:
            return None
        if not spec.has_location:
            folders = list(spec.submodule_search_locations or ())
            if any(map(self.moved, folders)):  # a namespace package
                spec.submodule_search_locations = [str(self.moved(folder) or folder) for folder in folders]
            return spec
        moved = self.moved(str(spec.origin))
        if moved is None:
            return spec
        if moved.exists():
            return importlib.util.spec_from_file_location(name, moved)
        if isinstance(spec.loader, ExtensionFileLoader):  # built in place, so no checkout has it
            return spec
        raise ModuleNotFoundError(f"No module named {name!r} in {self.target}", name=name)
