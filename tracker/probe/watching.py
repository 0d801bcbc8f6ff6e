"""Watches a script that knows nothing of us: its compiles, and what is needed to label them.

Beside those of `capture` and `setup`, its events are `process` (before a process's first compile), `graph`
(devices, backend), `caches` (after each compile), `facts` and `crash`. tracker.recording.results reads them.
"""

from __future__ import annotations

import atexit
import os
import sys
import time
from typing import Any

from . import capture
from .compiling import backend_name, is_torch_itself
from .events import event_writer
from .facts import environment_facts
from .hooks import after, before, when_imported
from .recording import SCRIPT
from .stack import with_room

_CACHE_VARIABLES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")


class Watcher:
    def __init__(self, folder: str) -> None:
        self._write = event_writer(folder)
        self._compiling_pid: int | None = None
        self._broken = False

    def install(self, torch: Any) -> None:
        """torch.compile itself stays as it is, since wrapping it would import Dynamo into every process."""
        self._capture = capture.install(self.emit)
        after(torch._TorchCompileInductorWrapper, "__init__", lambda it, *a: self._on_asked(it, None, *a))
        after(torch._TorchCompileWrapper, "__init__", self._on_asked)
        for backend_class in (torch._TorchCompileInductorWrapper, torch._TorchCompileWrapper):
            before(backend_class, "__call__", self._on_backend_call)
        when_imported("torch._dynamo", self._hook_dynamo)
        when_imported("torch._inductor.compile_fx", _make_room_for_backward)

    def emit(self, kind: str, **fields: Any) -> None:
        """Never raises: the script matters more than the record of it."""
        try:
            self._write(kind, time=time.time(), **fields)
            if kind == "compile":
                self._after_compile()
        except Exception as error:
            if not self._broken:
                print(f"ctrack: this process is not recorded in full: {error}", file=sys.stderr)
            self._broken = True

    def _hook_dynamo(self, dynamo: Any) -> None:
        before(dynamo.output_graph.OutputGraph, "call_user_compiler", self._on_graph)
        dynamo.convert_frame._compile = with_room(dynamo.convert_frame._compile)
        atexit.register(self._at_exit)
        before(sys, "excepthook", lambda kind, *_: self._emit_if_compiled("crash", type=kind.__name__))

    def _on_asked(self, wrapper: Any, backend: Any, mode: str | None = None, *_: Any) -> None:
        frame: Any = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").startswith((__package__, "torch")):
            if frame.f_globals["__name__"].startswith("torch.") and is_torch_itself(
                frame.f_globals["__name__"]
            ):
                return
            frame = frame.f_back
        wrapper.ctrack_setup = {"backend": backend_name({"backend": backend}), "mode": mode or "default"}
        self.emit("setup", ran=False, **wrapper.ctrack_setup)

    def _on_backend_call(self, wrapper: Any, *_: Any) -> None:
        if hasattr(wrapper, "ctrack_setup"):
            self.emit("setup", ran=True, **wrapper.ctrack_setup)

    def _on_graph(self, output: Any, graph: Any, *_: Any) -> None:
        tensor = sys.modules["torch"].Tensor
        values = (node.meta.get("example_value") for node in graph.graph.nodes)
        devices = {value.device.type for value in values if isinstance(value, tensor)}
        self.emit("graph", devices=devices, backend=getattr(output.compiler_fn, "__name__", None))

    def _after_compile(self) -> None:
        if self._compiling_pid != os.getpid():
            forked_warm, self._compiling_pid = self._compiling_pid is not None, os.getpid()
            script = os.environ.get(SCRIPT) or os.path.abspath((sys.argv or [""])[0])  # noqa: PTH100
            self.emit("process", script=script, rank=os.environ.get("RANK"), forked_warm=forked_warm)
            self.emit("facts", facts=environment_facts())
        counters = sys.modules["torch._dynamo.utils"].counters.get("inductor", {})
        self.emit(
            "caches",
            missed=any(counters.get(f"fxgraph_cache_{outcome}") for outcome in ("miss", "bypass")),
            folders=[os.environ.get(name) for name in _CACHE_VARIABLES],
        )

    def _at_exit(self) -> None:
        if self._compiling_pid == os.getpid():
            self._capture.flush()
            self.emit("facts", facts=environment_facts())  # by now Inductor may have probed the ISA

    def _emit_if_compiled(self, kind: str, **fields: Any) -> None:
        if self._compiling_pid == os.getpid():
            self.emit(kind, **fields)


def _make_room_for_backward(compile_fx: Any) -> None:
    """It is compiled when it is first needed, outside Dynamo."""
    compile_fx.fx_codegen_and_compile = with_room(compile_fx.fx_codegen_and_compile)
