"""Builds a workload's step in a job's process, from the same seed every time."""

from __future__ import annotations

import os
import random
import sys
import time
from typing import Any, Callable, Dict

import torch

from . import capture, resources, workload
from .compiling import CompileWrapper
from .events import Emit
from .timing import WARM_UP_STEPS, StepTimer, Timing, summarise

Job = Dict[str, Any]
# A thread that waits for a core for more than this share of the time has other processes to contend with.
_CROWDED = 0.1
# A shorter step can still run undisturbed between their turns.
_TIME_SLICE_S = 0.001


class Built:
    """Imports the workload's file. `build` comes next."""

    def __init__(self, job: Job, emit: Emit) -> None:
        self._emit, self._device, self._params = emit, job["device"], job["params"]
        self._owned = {name: os.environ[name] for name in job["owned_variables"]}
        self.compiles = 0
        self.wrapper = CompileWrapper(self._watch, job["backend"], job["mode"], job["device"])
        self.wrapper.install()
        self.capture = capture.install(self._watch)
        seed(0)
        before = dict(os.environ)
        self.module = workload.load(job["file"], job["import_paths"], job["built_in"])
        self.exported = {name: value for name, value in os.environ.items() if before.get(name) != value}
        self.steps = workload.steps(self.module)

    def build(self) -> Built:
        os.environ.update(self._owned)  # a project that names its own cache folder would stay warm
        seed(0)
        self.step = workload.build(self.module, self._device, self._params)
        os.environ.update(self._owned)
        self._timer = StepTimer(self.step, self._device, lambda: self.compiles)
        return self

    def take_further_steps(self) -> None:
        """Those after the first. Their times stand in if the workload has no more steps to give."""
        self._report(lambda: [self._timer.time_step() for _ in range(self.steps - 1)], WARM_UP_STEPS - 1)

    def time_later_steps(self, budget_s: float) -> None:
        self._report(lambda: self._timer.time_steps(budget_s, self.steps), max(0, WARM_UP_STEPS - self.steps))

    def _report(self, take: Callable[[], list[Timing | None]], warm_up: int) -> None:
        """As a `run_time` event, unless every step compiled something."""
        before, start = resources.waited_seconds(), time.perf_counter()
        timings = take()
        waits = [waited - before.get(thread, 0) for thread, waited in resources.waited_seconds().items()]
        wait_share = min(1.0, max(waits, default=0) / (time.perf_counter() - start))
        if parts := summarise(timings[warm_up:], self.steps, crowded=wait_share > _CROWDED):
            spoilt = wait_share > _CROWDED and parts["step"][0] > _TIME_SLICE_S
            self._emit(
                "run_time",
                parts=parts,
                wait_share=wait_share if spoilt else None,
                threads=torch.get_num_threads(),
                bytes_moved=workload.bytes_moved(self.module, self._params),
            )

    def _watch(self, kind: str, **fields: Any) -> None:
        self.compiles += kind in ("compile", "script")
        self._emit(kind, **fields)


def seed(number: int) -> None:
    random.seed(number)
    torch.manual_seed(number)
    # sympy shuffles the facts that it tries, with a generator of its own.
    for name in ("numpy.random", "sympy.core.random"):
        if hasattr(sys.modules.get(name), "seed"):
            sys.modules[name].seed(number)
