"""The jobs of the check. Each builds the workload anew, so none of this touches a timed compile."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

import torch

from . import workload
from .building import Built, Job, seed
from .differences import differences
from .events import Emit
from .rounding import OtherRounding
from .values import Recorder

_MOST_STEPS = 32


def run_eager(job: Job, emit: Emit) -> None:
    """Keeps the values of its steps in the folder `reference`, if it is given one, and then times more."""
    built = Built(job, emit).build()
    if workload.tolerance(built.module) is None:
        emit("no_check")
    elif job["reference"]:
        emit("reference", **_record_reference(built, job))
        built.time_later_steps(job["budget_s"])
        return
    built.step()
    built.take_further_steps()
    built.time_later_steps(job["budget_s"])


def _record_reference(built: Built, job: Job) -> dict[str, Any]:
    recorder, steps, draws, values = Recorder(), min(built.steps, _MOST_STEPS), False, False
    for number in range(1, steps + 1):
        seed(number)
        before = _generator_state(job["device"])
        recorded = recorder.record(built.step)
        draws |= not torch.equal(before, _generator_state(job["device"]))
        values |= bool(recorded["returned"] or any(recorded["passes"]))
        torch.save(recorded, Path(job["reference"], f"{number}.pt"))
    return {"steps": steps, "draws": draws, "values": values, "tolerance": workload.tolerance(built.module)}


def compare_with_eager(job: Job, emit: Emit) -> dict[str, Any]:
    """With a `trial`, this too runs eagerly, but rounds differently."""
    if job["draws"]:
        _draw_as_eager_does()
    built, recorder, found = Built(job, emit).build(), Recorder(), []
    rounding = None if job["trial"] is None else OtherRounding(job["trial"])
    for number in range(1, job["steps"] + 1):
        seed(number)
        compiles = built.compiles
        with rounding or contextlib.nullcontext():
            recorded = recorder.record(built.step)
        eager = torch.load(Path(job["reference"], f"{number}.pt"), weights_only=True)
        # Training magnifies rounding, in gradients most of all, so there only a new graph's are compared.
        gradients = not eager["trained"] or rounding is not None or built.compiles != compiles
        about = {"step": number, "trained": eager["trained"]}
        found += [{**about, **difference} for difference in differences(eager, recorded, gradients)]
    differing = [difference for difference in found if difference.get("error") != 0]
    return {"differences": differing, "precision": rounding and rounding.precision}


def _draw_as_eager_does() -> None:
    from torch._inductor import config

    config.fallback_random = True
    config.layout_optimization = False  # numbers are drawn in the order of memory


def _generator_state(device: str) -> Any:
    on_gpu = [] if device == "cpu" else [torch.cuda.get_rng_state(device)]
    return torch.cat([torch.get_rng_state(), *on_gpu])
