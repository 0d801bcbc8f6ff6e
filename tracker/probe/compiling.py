"""Wraps torch.compile, to pass on --backend and --mode and to learn what really ran."""

from __future__ import annotations

import contextlib
import difflib
import functools
import sys
from typing import Any, ContextManager

import torch

from .events import Emit
from .hooks import after
from .torchscript import TorchScript
from .workload import BadWorkloadError

EAGER_BACKEND = "none"
TORCHSCRIPT = "torchscript"


class CompileWrapper:
    """Emits `setup` events: when a backend is asked for, and again, with `ran`, when it is given a graph."""

    def __init__(self, emit: Emit, backend: str | None, mode: str | None, device: str = "cpu") -> None:
        self._emit, self._backend, self._mode = emit, backend, mode
        self._compile = torch.compile
        self._torchscript = TorchScript(emit, device)
        self._asked: dict[str, str] | None = None

    def install(self) -> None:
        # torch.compile itself would import Dynamo, so this moves nothing out of the timers.
        import torch._dynamo

        tracing = getattr(torch.compiler, "is_dynamo_compiling", None) or torch._dynamo.is_compiling

        @functools.wraps(self._compile)
        def compile(model: Any = None, **arguments: Any) -> Any:
            if tracing() or is_torch_itself(sys._getframe(1).f_globals.get("__name__", "")):
                return self._compile(model, **arguments)
            if model is None:
                return functools.partial(self._compile_as_asked, **arguments)
            return self._compile_as_asked(model, **arguments)

        torch.compile = compile
        for name in ("_TorchCompileInductorWrapper", "_TorchCompileWrapper"):
            if hasattr(torch, name):
                self._watch(getattr(torch, name))

    def first_steps(self) -> ContextManager[None]:
        """Goes around the steps in which a backend may still be compiling."""
        return self._torchscript.optimising() if self._backend == TORCHSCRIPT else contextlib.nullcontext()

    def _watch(self, backend_class: Any) -> None:
        call = backend_class.__call__

        @functools.wraps(call)
        def announce_and_call(backend: Any, *args: Any, **kwargs: Any) -> Any:
            if getattr(backend, "ctrack_setup", None):
                self._emit("setup", ran=True, **backend.ctrack_setup)
            return call(backend, *args, **kwargs)

        after(backend_class, "__init__", lambda backend, *_: setattr(backend, "ctrack_setup", self._asked))
        backend_class.__call__ = announce_and_call

    def _compile_as_asked(self, model: Any, **arguments: Any) -> Any:
        if self._backend in (EAGER_BACKEND, TORCHSCRIPT):
            scripts = self._backend == TORCHSCRIPT and not arguments.get("disable")
            return self._torchscript.compile(model) if scripts else model
        if self._backend and self._backend != backend_name(arguments):
            # A mode and options belong to the backend that they were written for.
            arguments.update(backend=self._backend, mode=None, options=None)
        mode = self._mode or arguments.get("mode") or "default"
        if self._mode and arguments.get("options"):  # torch takes one or the other
            arguments["options"] = {**arguments["options"], **torch._inductor.list_mode_options(mode)}
        elif self._mode:
            arguments.update(mode=mode, options=None)
        self._asked = {"backend": backend_name(arguments), "mode": mode}
        self._emit("setup", ran=False, **self._asked)
        try:
            return self._compile(model, **arguments)
        finally:
            self._asked = None


def check_setup(backend: str | None, mode: str | None) -> None:
    """After the workload is imported, since it may register a backend."""
    backends = [EAGER_BACKEND, TORCHSCRIPT, *torch._dynamo.list_backends(exclude_tags=())]
    if backend and backend not in backends:
        close = difflib.get_close_matches(backend, backends, n=3)
        hint = f"Did you mean {' or '.join(close)}?" if close else f"There are: {', '.join(backends)}"
        raise BadWorkloadError(f"there is no backend {backend!r}. {hint}")
    modes = list(torch._inductor.list_mode_options()) if mode else []
    if mode and mode not in modes:
        raise BadWorkloadError(f"there is no mode {mode!r}. There are: {', '.join(modes)}")


def is_torch_itself(caller: str) -> bool:
    """torch.cond and flex_attention depend on the backend that they ask for. Module.compile does not."""
    return caller.partition(".")[0] == "torch" and caller != "torch.nn.modules.module"


def backend_name(arguments: dict[str, Any]) -> str:
    backend = arguments.get("backend") or "inductor"
    if isinstance(backend, str):
        return backend
    return str(getattr(getattr(backend, "func", backend), "__name__", type(backend).__name__))
