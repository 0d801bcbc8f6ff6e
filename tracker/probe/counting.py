"""Counts the function calls of one step, and who caused them."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Callable

import torch
from torch._dynamo.eval_frame import skip_code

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


def count_calls(step: Callable[[], Any]) -> list[tuple[str | None, int]]:
    """Owners and their calls. An owner is a function of the compiler or of the user; the rest are helpers.

    Each call goes to the nearest owner on the stack, or to None. cProfile cannot tell that: it knows only
    direct callers, so a cheap path through a costly helper looks as costly as any.
    """
    counter = _Counter()
    for module, classes in _AUTOTUNING.items():
        when_imported(module, functools.partial(_skip_timing_in, classes.split()))
    # A profile function sees one thread, and on CUDA the backward would compile in another.
    with torch.autograd.set_multithreading_enabled(False):
        counter.run(step)
    return [(owner, calls) for owner, [calls] in counter.tallies.items()]


class _Counter:
    def __init__(self) -> None:
        self.tallies: dict[str | None, list[int]] = {None: [0]}
        # By the code's id, which is quicker to hash. A helper has no tally of its own.
        self._tally_of: dict[int, list[int] | None] = {}
        self._alive: list[CodeType] = []  # so that no id is used twice

    def run(self, step: Callable[[], Any]) -> None:
        count = self._profile_function()
        skip_code(count.__code__)  # or Dynamo would compile it
        sys.setprofile(count)
        try:
            step()
            if sys.getprofile() is not count:
                raise RuntimeError(
                    "calls were not counted to the end: the step replaced the profile function"
                )
        finally:
            sys.setprofile(None)

    def _profile_function(self) -> Callable[[FrameType, str, Any], None]:
        tally_of, tally = self._tally_of, self.tallies[None]
        set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame  # 2.5 and 2.6 have it only there
        owning: FrameType | None = None
        outer: list[tuple[FrameType | None, list[int]]] = []

        def count(frame: FrameType, event: str, _: Any) -> None:
            nonlocal owning, tally
            if event == "c_call":
                tally[0] += 1
            elif event == "call":
                try:
                    own = tally_of[id(frame.f_code)]
                except KeyError:
                    compiling = set_eval_frame(None)  # Dynamo must not see these calls either
                    try:
                        own = self._meet(frame.f_code)
                    finally:
                        set_eval_frame(compiling)
                if own:
                    outer.append((owning, tally))
                    owning, tally = frame, own
                tally[0] += 1
            elif frame is owning and event == "return":
                owning, tally = outer.pop()

        return count

    def _meet(self, code: CodeType) -> list[int] | None:
        owner = _owner(code)
        tally = self.tallies.setdefault(owner, [0]) if owner else None
        self._assign(code, tally)
        return tally

    def _assign(self, code: CodeType, tally: list[int] | None) -> None:
        """Lambdas and comprehensions go under the function around them, as Python 3.12 inlines some."""
        self._alive.append(code)
        self._tally_of[id(code)] = tally
        for inner in code.co_consts:
            if isinstance(inner, CodeType) and _is_anonymous(inner):
                self._assign(inner, tally)


def _skip_timing_in(classes: list[str], module: Any) -> None:
    for owner in [module, *(getattr(module, name) for name in classes if hasattr(module, name))]:
        for name in set(_TIMING_METHODS) & set(vars(owner)):
            setattr(owner, name, _uncounted(getattr(owner, name)))


def _uncounted(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        count = sys.getprofile()
        sys.setprofile(None)
        try:
            return function(*args, **kwargs)
        finally:
            sys.setprofile(count)

    return call


def _is_anonymous(code: CodeType) -> bool:
    return code.co_name.startswith("<") and code.co_name != "<module>"


def _owner(code: CodeType) -> str | None:
    file = None if _is_anonymous(code) else _owning_file(code.co_filename)
    name = file and f"{file}:{code.co_name}"
    return None if name in _PASSING_THROUGH else name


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
