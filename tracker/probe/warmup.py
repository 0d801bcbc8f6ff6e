"""Brings a process to the `cold` state: everything that any first compile pays for is paid."""

from __future__ import annotations

import contextlib
import importlib
import os
import shutil
from pathlib import Path
from typing import Any

import torch

from .building import seed

COMPILE_THREADS = "TORCHINDUCTOR_COMPILE_THREADS"
_POOL_TIMEOUT_S = 300
_WITHOUT_INDUCTOR = "aot_eager_decomp_partition"


def probe_vector_isa(folder: str) -> None:
    """Import Inductor, and have it find the CPU's vector ISA, with its test programs in `folder`."""
    importlib.import_module("torch._inductor.compile_fx")
    usual = os.environ["TORCHINDUCTOR_CACHE_DIR"]
    _set_cache_folder(folder)
    try:
        _inductor_attribute("pick_vec_isa", "cpu_vec_isa")()
    except RuntimeError:
        pass  # no C++ compiler, which only Inductor's cases need, and they will say so
    finally:
        _set_cache_folder(usual)


def warm_up(device: str, inductor: bool) -> bool:
    """False if Inductor failed. The workload may bring another backend; if not, its sample will say why."""
    try:
        _compile_unrelated(device, "inductor" if inductor else _WITHOUT_INDUCTOR)
    except Exception:
        _compile_unrelated(device, _WITHOUT_INDUCTOR)
        return False
    return True


def _compile_unrelated(device: str, backend: str) -> None:
    # Odd sizes and constants, so that no workload finds one of its own kernels loaded.
    def training(x: Any, layer: Any) -> Any:
        return (layer(x) * 0.8137).tanh().sum(1)

    seed(0)  # what sympy remembers from here depends on its shuffles, and changes the calls counted later
    layer = torch.nn.Linear(37, 43, device=device)
    try:
        torch.compile(training, backend=backend)(torch.ones(11, 37, device=device), layer)
    finally:
        torch._dynamo.reset()
        _forget("cpp_prefix_path")  # up to torch 2.7: a header in the cache, which is about to be emptied


def restore_compile_threads(setting: str | None) -> None:
    """The parent ran with one compile thread, so that it has no pool that a fork would break."""
    from torch._inductor import config

    del os.environ[COMPILE_THREADS]
    if setting is not None:
        os.environ[COMPILE_THREADS] = setting
    config.compile_threads = config.decide_compile_threads()


def start_workers() -> None:
    """Until Triton's worker pool answers, kernels compile one by one in this process, which is a race."""
    from torch._inductor import config

    compiler = _inductor_attribute("AsyncCompile", "async_compile")
    if config.compile_threads is not None and config.compile_threads <= 1:
        return
    if hasattr(config, "quiesce_async_compile_pool"):
        config.quiesce_async_compile_pool = False  # or a slow build would find it stopped
    compiler.warm_pool()
    if hasattr(compiler, "wait_pool_ready"):
        compiler.wait_pool_ready(timeout=_POOL_TIMEOUT_S)
    else:
        compiler.process_pool().submit(int).result(timeout=_POOL_TIMEOUT_S)


def empty_caches() -> None:
    """In place, since workers and memoised paths would go on using a folder that was merely replaced."""
    for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        shutil.rmtree(os.environ[name], ignore_errors=True)
        Path(os.environ[name]).mkdir(parents=True, exist_ok=True)


def _set_cache_folder(folder: str) -> None:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = folder
    _forget("cache_dir")  # the oldest releases remember the first answer


def _forget(memoised: str) -> None:
    with contextlib.suppress(AttributeError):
        _inductor_attribute(memoised, "codecache").cache_clear()


def _inductor_attribute(name: str, module: str) -> Any:
    """Older releases keep all of these in codecache."""
    try:
        return getattr(importlib.import_module(f"torch._inductor.{module}"), name)
    except ModuleNotFoundError:
        return getattr(importlib.import_module("torch._inductor.codecache"), name)
