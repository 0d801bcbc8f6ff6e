"""What NVIDIA's driver says of a GPU, without starting CUDA."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import pynvml

Answer = TypeVar("Answer")


def gpu_name() -> str | None:
    """Of the first that is visible."""
    return _ask_about(0, pynvml.nvmlDeviceGetName)


def driver_version() -> str | None:
    return _ask(pynvml.nvmlSystemGetDriverVersion)


def gpu_is_used(device: str) -> bool:
    """False for the CPU, and where the driver does not tell."""
    kind, _, index = device.partition(":")
    return kind == "cuda" and bool(_ask_about(int(index or 0), pynvml.nvmlDeviceGetComputeRunningProcesses))


def _ask_about(index: int, question: Callable[[Any], Answer]) -> Answer | None:
    """The driver numbers all GPUs, and torch only the visible ones."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    name = str(index) if visible is None else "".join(visible.split(",")[index : index + 1]).strip()
    if name.isdecimal():
        return _ask(lambda: question(pynvml.nvmlDeviceGetHandleByIndex(int(name))))
    return _ask(lambda: question(pynvml.nvmlDeviceGetHandleByUUID(name))) if name else None


def _ask(question: Callable[[], Answer]) -> Answer | None:
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            return question()
        finally:
            pynvml.nvmlShutdown()
    return None
