"""Loads this folder as a package of its own, without putting anything on the import path.

As a script it takes one argument, a job file. Other code gets at `load` through `runpy.run_path`.
"""

import sys

if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # this folder, whose modules would shadow the user's

import importlib
import importlib.util
import os
from types import ModuleType

PACKAGE = "_ctrack_probe"


def load(module: str) -> ModuleType:
    if PACKAGE not in sys.modules:
        init = os.path.join(os.path.dirname(__file__), "__init__.py")  # noqa: PTH118, PTH120
        spec = importlib.util.spec_from_file_location(PACKAGE, init)
        assert spec is not None
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{PACKAGE}.{module}")


if __name__ == "__main__":
    load("server").main(sys.argv.pop())
