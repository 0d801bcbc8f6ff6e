"""Finds workload files: built in, by name, or the user's, by path."""

import ast
import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from tracker.errors import InputError


@dataclass(frozen=True)
class Workload:
    path: Path
    built_in: bool = False

    def source_hash(self) -> str:
        """The same for a checkout with other line endings."""
        return hashlib.sha256(self.path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()

    def written_setup(self) -> dict[str, str]:
        """The backend and mode that the file spells out: all there is to go by if `build` failed."""
        setup: dict[str, str] = {}
        with suppress(OSError, SyntaxError, ValueError):
            for node in ast.walk(ast.parse(self.path.read_bytes())):
                match node:
                    case ast.Call(ast.Attribute(attr="compile") | ast.Name("compile"), _, keywords):
                        given = {k.arg: k.value.value for k in keywords if isinstance(k.value, ast.Constant)}
                        setup |= {name: str(given[name]) for name in ("backend", "mode") if given.get(name)}
        return setup


@cache
def built_in_workloads() -> dict[str, Workload]:
    paths = sorted(Path(str(files("tracker.workloads"))).glob("[!_]*.py"))
    return {path.stem: Workload(path, built_in=True) for path in paths}


def find_workload(name: str | Path) -> Workload:
    known = built_in_workloads()
    if name in known:
        return known[str(name)]
    try:
        path = Path(name).expanduser().resolve()
        if path.is_file():
            path.open("rb").close()
            return Workload(path)
    except (OSError, RuntimeError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', error)}") from None
    raise InputError(
        f"{str(name)!r} is neither a file nor a built-in workload. Built in are: {', '.join(known)}"
    )


def summarise(workload: Workload) -> dict[str, Any]:
    """A built-in workload's purpose, default sweep and other params, read without torch."""
    tree = ast.parse(workload.path.read_bytes())
    sweep: Any = {}
    defaults = {}
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name("PARAMS")], value) | ast.AnnAssign(
                ast.Name("PARAMS"), _, ast.expr() as value
            ):
                sweep = ast.literal_eval(value)
            case ast.FunctionDef("build", arguments):
                pairs = [*zip(arguments.args[::-1], arguments.defaults[::-1], strict=False)][::-1]
                pairs += [
                    (a, d) for a, d in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if d
                ]
                defaults = {argument.arg: ast.literal_eval(default) for argument, default in pairs}
    purpose = (ast.get_docstring(tree) or "").partition("\n")[0]
    return {"purpose": purpose, "grids": sweep if isinstance(sweep, list) else [sweep], "defaults": defaults}
