"""Imports a workload file, and says what it offers."""

from __future__ import annotations

import inspect
import json
import math
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

DEFAULT_STEPS = 12
MODULE_NAME = "ctrack_workload"


class BadWorkloadError(Exception):
    """The file is not in the form of a workload."""


def load(file: str, import_paths: list[str], built_in: bool) -> ModuleType:
    """A file within a package is loaded as part of it, so that relative imports work."""
    path = Path(file)
    root = path.parent
    package: list[str] = []
    while not built_in and (root / "__init__.py").exists() and root.name.isidentifier():
        package.insert(0, root.name)
        root = root.parent
    sys.path[:0] = [*import_paths, str(root)] if package else import_paths
    # Under its own stem it could take the place of a module that it imports.
    module = ModuleType(".".join([*package, MODULE_NAME]))
    module.__file__, module.__package__ = file, ".".join(package)
    sys.modules[module.__name__] = module
    # From source: cached bytecode misses an edit that keeps the file's size and second.
    exec(compile(path.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    if not callable(getattr(module, "build", None)):
        raise BadWorkloadError("it needs a function build(device, ...) that returns the step")
    return module


def describe(module: ModuleType) -> dict[str, Any]:
    parameters = _parameters(module)
    named = [p for p in parameters[1:] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if not parameters or any(p.name == "device" for p in named):
        raise BadWorkloadError("the first argument of build must be the device")
    defaults = {p.name: _written(p.default) for p in named if p.default is not p.empty}
    grids = [{name: list(map(_written, values)) for name, values in grid.items()} for grid in _grids(module)]
    if any(_unstable(grid) for grid in grids):
        raise BadWorkloadError(
            "PARAMS holds an object with no lasting name: use numbers, text, true or false"
        )
    steps(module)
    tolerance(module)
    return {
        "name": getattr(module, "NAME", None),
        "grids": grids,
        "defaults": {name: value for name, value in defaults.items() if not _unstable(value)},
        "required": [p.name for p in named if p.default is p.empty],
        "names": [p.name for p in named],
        "open": any(p.kind is p.VAR_KEYWORD for p in parameters),
    }


def steps(module: ModuleType) -> int:
    count = getattr(module, "STEPS", DEFAULT_STEPS)
    if type(count) is not int or count < 1:
        raise BadWorkloadError(f"STEPS must be a whole number, at least 1, not {count!r}")
    return count


def tolerance(module: ModuleType) -> float | str | None:
    """None turns the check off."""
    value = getattr(module, "TOLERANCE", "default")
    if value is None or not hasattr(module, "TOLERANCE"):
        return value
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value < math.inf:
        raise BadWorkloadError(f"TOLERANCE must be a number, at least 0, or None, not {value!r}")
    return value


def build(module: ModuleType, device: str, params: dict[str, Any]) -> Any:
    first, arguments = _parameters(module)[0], _arguments(module, params)
    if first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        step = module.build(device=device, **arguments)
    else:
        step = module.build(device, **arguments)
    if not callable(step):
        raise BadWorkloadError(f"build must return the step, a function of no arguments, not {type(step)}")
    return step


def bytes_moved(module: ModuleType, params: dict[str, Any]) -> float | None:
    """From the file's function of that name, which gets the params that it names."""
    function = getattr(module, "bytes_moved", None)
    if not callable(function):
        return None
    known = {p.name: p.default for p in _parameters(module) if p.default is not p.empty}
    known.update(_arguments(module, params))
    return float(
        function(**{name: known[name] for name in inspect.signature(function).parameters if name in known})
    )


def _arguments(module: ModuleType, params: dict[str, Any]) -> dict[str, Any]:
    """Params went through JSON, so a tuple or a dtype is looked up again among the file's own values."""
    known = [(p.name, p.default) for p in _parameters(module)[1:]]
    known += [(name, value) for grid in _grids(module) for name in grid for value in grid[name]]
    originals = {(name, json.dumps(_written(value))): value for name, value in known}
    return {name: originals.get((name, json.dumps(value)), value) for name, value in params.items()}


def _parameters(module: ModuleType) -> list[inspect.Parameter]:
    return list(inspect.signature(module.build).parameters.values())


def _grids(module: ModuleType) -> list[dict[str, list[Any]]]:
    params = getattr(module, "PARAMS", None) or {}
    grids = params if isinstance(params, (list, tuple)) else [params]
    if not all(isinstance(grid, dict) and all(isinstance(name, str) for name in grid) for grid in grids):
        raise BadWorkloadError('PARAMS must be a grid, such as {"depth": [2, 4]}, or a list of grids')
    return [
        {
            name: list(axis) if isinstance(axis, (list, tuple, range)) else [axis]
            for name, axis in grid.items()
        }
        for grid in grids
    ]


def _written(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return [_written(item) for item in value]
    if hasattr(value, "dtype") and getattr(value, "shape", None) == ():  # a NumPy scalar
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, (int, str)):
        return value
    name = getattr(value, "__name__", "")
    return name if name.isidentifier() else str(value)


def _unstable(value: Any) -> bool:
    return " at 0x" in str(value)
