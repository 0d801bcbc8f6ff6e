"""Counts the function calls of one step, and who made them."""

from __future__ import annotations

import cProfile
import functools
import os
import sys
import sysconfig
from pathlib import Path
from types import CodeType
from typing import Any, Callable

import torch

from .hooks import when_imported
from .workload import MODULE_NAME

_COMPILER_FOLDERS = ("torch/_dynamo/", "torch/_functorch/", "torch/_inductor/", "functorch/")
# Decorators around much of torch, which would be charged with all that they wrap.
_PASSING_THROUGH = ("torch/_dynamo/eval_frame.py:_fn", "torch/_dynamo/utils.py:time_wrapper")
# These repeat a kernel until a time is up, so their calls differ from run to run.
_AUTOTUNING = {
    "torch._inductor.runtime.triton_heuristics": "CachingAutotuner",
    "torch._inductor.triton_heuristics": "CachingAutotuner",
    "torch._inductor.runtime.benchmarking": "Benchmarker TritonBenchmarker InductorBenchmarker",
    "triton.testing": "",
}
_TIMING_METHODS = (
    "autotune_to_one_config",
    "coordinate_descent_tuning",
    "benchmark_cpu",
    "benchmark_gpu",
    "do_bench",
)


def count_calls(step: Callable[[], Any]) -> dict[str, Any]:
    """`calls` and `owners` have an item for each function; `edges` are (caller, callee, calls).

    A function's owner is the name that its calls are shown under. Helpers have none.
    """
    counter = _Counter()
    for module, classes in _AUTOTUNING.items():
        when_imported(module, functools.partial(counter.skip_timing_in, classes.split()))
    # cProfile sees one thread, and on CUDA the backward would compile in another.
    with torch.autograd.set_multithreading_enabled(False):
        counter.run(step)
    entries = counter.profile.getstats()
    index = {_identity(entry.code): position for position, entry in enumerate(entries)}
    return {
        "calls": [entry.callcount for entry in entries],
        "owners": _owners([entry.code for entry in entries]),
        "edges": [
            (caller, index[_identity(callee.code)], callee.callcount)
            for caller, entry in enumerate(entries)
            for callee in entry.calls or ()
            if _identity(callee.code) in index  # not a call that was under way when counting stopped
        ],
    }


class _Counter:
    def __init__(self) -> None:
        self.profile = cProfile.Profile()
        self._counting = False

    def run(self, step: Callable[[], Any]) -> None:
        self._counting = True
        try:
            self.profile.runcall(step)
        finally:
            self._counting = False

    def skip_timing_in(self, classes: list[str], module: Any) -> None:
        for owner in [module, *(getattr(module, name) for name in classes if hasattr(module, name))]:
            for name in set(_TIMING_METHODS) & set(vars(owner)):
                setattr(owner, name, self._uncounted(getattr(owner, name)))

    def _uncounted(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not self._counting:
                return function(*args, **kwargs)
            self.profile.disable()
            self._counting = False
            try:
                return function(*args, **kwargs)
            finally:
                self._counting = True
                self.profile.enable()

        return call


def _identity(code: CodeType | str) -> int | str:
    return code if isinstance(code, str) else id(code)


def _owners(codes: list[CodeType | str]) -> list[str | None]:
    """Lambdas and comprehensions go under the function around them, as Python 3.12 inlines some."""
    functions = [code for code in codes if isinstance(code, CodeType)]
    around = {
        id(inner): code for code in functions for inner in code.co_consts if isinstance(inner, CodeType)
    }

    def owner(code: CodeType | str | None) -> str | None:
        if not isinstance(code, CodeType):
            return None
        if code.co_name.startswith("<") and code.co_name != "<module>":
            return owner(around.get(id(code)))
        file = _owning_file(code.co_filename)
        name = file and f"{file}:{code.co_name}"
        return None if name in _PASSING_THROUGH else name

    return [owner(code) for code in codes]


@functools.lru_cache(maxsize=None)
def _owning_file(filename: str) -> str | None:
    """Its path as it is imported, if it is the compiler's or the user's own."""
    path = Path(filename)
    torch_home = Path(torch.__path__[0]).parent
    if torch_home in path.parents:
        name = path.relative_to(torch_home).as_posix()
        if name.startswith(("torch/", "functorch/", "torchgen/")):
            return name if name.startswith(_COMPILER_FOLDERS) else None
    foreign = [sysconfig.get_path("stdlib"), str(Path(__file__).parent)]
    foreign += [os.environ[name] for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TMPDIR")]
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    if installed or not path.is_absolute() or any(Path(folder) in path.parents for folder in foreign):
        return None
    root = path.parent
    while (root / "__init__.py").exists() and root != root.parent:
        root = root.parent
    # A built-in workload's package depends on how the tracker was installed.
    workload = sys.modules.get(MODULE_NAME)
    return path.name if filename == getattr(workload, "__file__", None) else path.relative_to(root).as_posix()
