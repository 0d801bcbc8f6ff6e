"""What a process of its own does: describe a workload, look at the GPU, or take one sample."""

from __future__ import annotations

import faulthandler
import gc
import os
import re
import signal
import time
import traceback
import unittest
from pathlib import Path
from typing import Any, Callable

import torch

from . import checking, resources, torchscript, warmup, workload
from .building import Built, Job
from .compiling import TORCHSCRIPT, CompileWrapper, check_setup
from .counting import count_calls
from .events import Emit, event_writer
from .timing import synchronize

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "cannot allocate memory", "bad_alloc")


def run(job: Job) -> None:
    """Ends in a `done` or a `failure` event, unless the process dies."""
    folder = Path(job["folder"])
    emit, pid = event_writer(job["folder"]), os.getpid()
    resources.volunteer_for_oom_kill()
    with (folder / "stack").open("w") as stack:
        faulthandler.enable(stack)
        faulthandler.register(signal.SIGUSR2, stack)
        try:
            _prepare(job)
            (folder / "started").touch()  # the timeout runs from here
            answer = _JOBS[job["job"]](job, emit)
            emit("done", answer=answer, cpu_s=resources.cpu_seconds())
        except BaseException as error:
            if os.getpid() == pid:
                emit("failure", **_failure(error))


def _prepare(job: Job) -> None:
    if job.get("torch_threads"):  # before build: a later change would cause a recompile
        torch.set_num_threads(job["torch_threads"])
    if "compile_threads" in job:
        warmup.restore_compile_threads(job["compile_threads"])
    device = job.get("device", "cpu")
    if ":" in device:
        torch.cuda.set_device(device)
    if job.get("warm_up"):
        warmup.probe_vector_isa(job["isa_folder"])
        if device != "cpu" and job["inductor"]:
            warmup.start_workers()
        warmup.warm_up(device, job["inductor"])
        warmup.empty_caches()
        gc.freeze()


def _describe(job: Job, emit: Emit) -> dict[str, Any]:
    CompileWrapper(emit, job["backend"], job["mode"]).install()
    module = workload.load(job["file"], job["import_paths"], job["built_in"])
    for backend, mode in job["setups"]:
        check_setup(backend, mode)
    return workload.describe(module)


def _name_gpu(job: Job, emit: Emit) -> str:
    torch.zeros(1, device=job["device"])
    return str(torch.cuda.get_device_name())


def _sample(job: Job, emit: Emit) -> dict[str, str] | None:
    """If the workload's file exports settings that torch has already read, it returns them instead."""
    if job["backend"] == TORCHSCRIPT and job["cache"] == "cold":
        torchscript.warm_up(job["device"])
    built = Built(job, emit)
    pattern = job.get("read_on_import", "")
    if too_late := {name: value for name, value in built.exported.items() if re.fullmatch(pattern, name)}:
        return too_late
    built.build()
    gc.collect()
    if job["counted"]:
        emit("calls", owners=count_calls(built.step))
        return None
    with built.wrapper.first_steps():
        emit("first_step", metrics=_time_first_step(built.step, job["device"]))
        built.take_further_steps()
    built.capture.flush()
    emit("last_step")
    built.time_later_steps(job["budget_s"])
    return None


def _time_first_step(step: Callable[[], Any], device: str) -> dict[str, float]:
    synchronize(device)
    if device != "cpu":
        torch.cuda.reset_peak_memory_stats(device)
    resources.reset_peak_rss()
    cpu_before = resources.cpu_seconds()
    start = time.perf_counter()
    step()
    synchronize(device)
    metrics = {"first_call_s": time.perf_counter() - start}
    metrics["cpu_time_s"] = max(0.0, resources.cpu_seconds() - cpu_before)
    metrics["peak_rss_bytes"] = resources.peak_rss_bytes()
    if device != "cpu":
        metrics["peak_device_bytes"] = torch.cuda.max_memory_allocated(device)
    return metrics


def _failure(error: BaseException) -> dict[str, str | None]:
    if isinstance(error, unittest.SkipTest):
        return {"status": "skipped", "message": str(error), "stack": None}
    if isinstance(error, workload.BadWorkloadError):
        return {"status": "error", "message": str(error), "stack": None}
    ours = os.path.dirname(__file__)  # noqa: PTH120
    trace = error.__traceback__
    while trace and trace.tb_next and trace.tb_frame.f_code.co_filename.startswith(ours):
        trace = trace.tb_next
    return {
        "status": "oom" if _ran_out_of_memory(error) else "error",
        "message": f"{type(error).__name__}: {error}".rstrip(": "),
        "stack": "".join(traceback.format_exception(type(error), error, trace)),
    }


def _ran_out_of_memory(error: BaseException | None) -> bool:
    """Dynamo and Inductor wrap what went wrong in errors of their own."""
    for _ in range(20):
        if error is None:
            break
        if isinstance(error, (MemoryError, torch.cuda.OutOfMemoryError)):
            return True
        if isinstance(error, (RuntimeError, OSError)) and any(
            s in str(error).lower() for s in _OUT_OF_MEMORY
        ):
            return True
        error = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
    return False


_JOBS: dict[str, Callable[[Job, Emit], Any]] = {
    "describe": _describe,
    "name_gpu": _name_gpu,
    "sample": _sample,
    "eager": checking.run_eager,
    "compare": checking.compare_with_eager,
}
