"""Ways into code that is not ours: when a module is imported, and around a method's calls."""

from __future__ import annotations

import functools
import sys
from importlib.machinery import ModuleSpec
from typing import Any, Callable


def spec_from_others(finder: object, name: str, path: Any, target: Any) -> ModuleSpec | None:
    """What the finders that come after this one make of an import."""
    finders: list[Any] = sys.meta_path
    for other in finders[finders.index(finder) + 1 :]:
        spec: ModuleSpec | None = getattr(other, "find_spec", lambda *_: None)(name, path, target)
        if spec is not None:
            return spec
    return None


def when_imported(name: str, callback: Callable[[Any], None]) -> None:
    """Call back with the module: now if it is loaded, else as soon as something imports it."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        sys.meta_path.insert(0, _ImportWatcher(name, callback))


class _ImportWatcher:
    def __init__(self, name: str, callback: Callable[[Any], None]) -> None:
        self.name, self.callback = name, callback

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = spec_from_others(self, name, path, target) if name == self.name else None
        if spec is not None and spec.loader is not None:
            after(spec.loader, "exec_module", self._imported)
        return spec

    def _imported(self, module: Any) -> None:
        if module.__name__ == self.name and self in sys.meta_path:
            sys.meta_path.remove(self)
            self.callback(module)


def after(owner: Any, name: str, callback: Callable[..., None]) -> None:
    """Each call of `owner.name` that returns is followed by the callback, with the positional arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        callback(*args)
        return result

    setattr(owner, name, call)


def before(owner: Any, name: str, callback: Callable[..., None]) -> None:
    """Unlike `after`, it also sees the calls that fail."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        callback(*args)
        return original(*args, **kwargs)

    setattr(owner, name, call)
