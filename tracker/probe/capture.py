"""Hooks torch 2.1 and newer, and hands over each compile, with what caused it, as it ends.

Events: `compile` (record), `graph_break`, `recompile` and `recompile_limit` (reason, file, line, function),
and `counts` (kernels and cache hits since the last such event). tracker.measure.events reads them.
"""

from __future__ import annotations

import collections
import os
import re
import sys
from typing import Any, Callable, Sequence

from .events import Emit
from .hooks import after, when_imported

_LIMIT_WARNING = "torch._dynamo hit config."
_WARNED_FUNCTION = re.compile(r"function: '(?P<function>.*)' \((?P<file>.*):(?P<line>\d+)\)")
_NO_REASON = "A guard failed; torch 2.1 says which only with TORCHDYNAMO_REPORT_GUARD_FAILURES=1"


def install(emit: Emit) -> Capture:
    """Imports nothing of torch: the hooks go in when, and if, the process imports Dynamo."""
    capture = Capture(emit)
    when_imported("torch._dynamo", capture.hook)
    return capture


class Capture:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._dynamo: Any = None
        self._counts = {"kernels": 0, "cache_hits": 0}
        # What has happened in the frame that is being compiled.
        self._breaks: list[tuple[str, Sequence[Any]]] = []
        self._unsupported: tuple[str, Sequence[Any]] | None = None
        self._at_limit = False

    def hook(self, dynamo: Any) -> None:
        self._dynamo = dynamo
        self._counts = self._read_counts()
        self._hook_records(dynamo.utils)
        self._hook_limit(sys.modules["torch._dynamo.convert_frame"].log)
        after(dynamo.exc.Unsupported, "__init__", self._on_unsupported)
        if hasattr(dynamo.exc, "SkipFrame"):
            after(dynamo.exc.SkipFrame, "__init__", self._on_skipped_frame)
        after(dynamo.output_graph.GraphCompileReason, "__init__", self._on_graph_end)

    def flush(self) -> None:
        """Call it last: before torch 2.4, a backward generates kernels and leaves no record."""
        if self._dynamo is None:
            return
        before, self._counts = self._counts, self._read_counts()
        # A total that fell was reset by the measured code.
        new = {name: now - before[name] if now >= before[name] else now for name, now in self._counts.items()}
        if any(new.values()):
            self._emit("counts", **new)

    def _read_counts(self) -> dict[str, int]:
        metrics = sys.modules.get("torch._inductor.metrics")
        return {
            "kernels": getattr(metrics, "generated_kernel_count", 0),
            "cache_hits": self._dynamo.utils.counters.get("inductor", {}).get("fxgraph_cache_hit", 0),
        }

    def _hook_records(self, utils: Any) -> None:
        if not hasattr(utils, "_compilation_metrics"):  # before 2.3, records are only logged
            if hasattr(self._dynamo.config, "log_compilation_metrics"):
                self._dynamo.config.log_compilation_metrics = True
            after(sys.modules["torch._dynamo.convert_frame"], "log_compilation_event", self._on_record)
            return

        # The queue gets every record, while the log can be turned off and misses 2.4's backward records.
        def watch_queue(*_: Any) -> None:
            queue = _WatchedQueue(utils._compilation_metrics, utils._compilation_metrics.maxlen)
            queue.on_append = self._on_record
            utils._compilation_metrics = queue

        watch_queue()
        after(utils, "set_compilation_metrics_limit", watch_queue)

    def _hook_limit(self, log: Any) -> None:
        """Up to 2.5 this warning is the only sign of the limit. A handler would miss it if it is silenced."""
        warn = log.warning

        def warning(message: Any, *args: Any, **kwargs: Any) -> None:
            if isinstance(message, str) and message.startswith(_LIMIT_WARNING):
                self._on_limit(message % args)
            warn(message, *args, **{**kwargs, "stacklevel": kwargs.get("stacklevel", 1) + 1})

        log.warning = warning

    def _on_limit(self, warning: str) -> None:
        self._at_limit = True
        limit = warning[len(_LIMIT_WARNING) :].partition("\n")[0]
        cause = re.search(r"reasons?: +(.*)", warning)
        reason = f"Hit {limit}, so new inputs now run eagerly" + (f": {cause[1]}" if cause else "")
        place = _WARNED_FUNCTION.search(warning)
        where = {**place.groupdict(), "line": int(place["line"])} if place else {}
        self._emit("recompile_limit", reason=reason, **where)

    def _on_unsupported(self, error: Any, *_: Any) -> None:
        if self._at_limit:  # raised to give up on the frame: no graph break
            self._at_limit = False
        else:
            self._unsupported = (str(getattr(error, "msg", error)), getattr(error, "real_stack", None) or ())

    def _on_skipped_frame(self, error: Any, *_: Any) -> None:
        # A branch on data inside a loop raises nothing else.
        if self._unsupported is None and "graph break" in str(error).lower():
            stack = sys.modules["torch._guards"].TracingContext.extract_stack()
            self._unsupported = (str(error), stack)

    def _on_graph_end(self, end: Any, *_: Any) -> None:
        if end.graph_break:
            # Dynamo went back to an earlier instruction, and by now has forgotten why.
            went_back = end.reason == "step_unsupported" and self._unsupported
            self._breaks.append(went_back or (end.reason, end.user_stack or ()))

    def _on_record(self, metrics: Any) -> None:
        record = dict(vars(metrics))
        if type(metrics).__name__ == "BwdCompilationMetrics":  # 2.4 and 2.5 tell the direction by class
            record["is_forward"] = False
        self._emit("compile", record=record)
        if record.get("is_forward") is not False and not record.get("is_runtime"):
            self._explain_frame(record)
        self.flush()

    def _explain_frame(self, record: dict[str, Any]) -> None:
        frame = {"file": record.get("co_filename"), "line": record.get("co_firstlineno")}
        frame["function"] = record.get("co_name")
        gave_up = record.get("graph_op_count") is None or record.get("has_guarded_code") is False
        if gave_up and self._unsupported and not self._breaks:
            self._breaks.append(self._unsupported)
        for reason, stack in self._breaks:
            self._emit("graph_break", reason=reason, **(_user_line(stack) or frame))
        if frame["function"] and (record.get("cache_size") or record.get("accumulated_cache_size")):
            self._emit("recompile", reason=self._recompile_reason(record), **frame)
        self._breaks, self._unsupported, self._at_limit = [], None, False

    def _recompile_reason(self, record: dict[str, Any]) -> str:
        if record.get("recompile_reason"):
            return str(record["recompile_reason"])
        for code, failures in list(self._dynamo.utils.guard_failures.items()):
            names = ("co_name", "co_filename", "co_firstlineno")
            if failures and all(getattr(code, name, None) == record[name] for name in names):
                return str(failures[-1])
        return _NO_REASON


class _WatchedQueue(collections.deque):  # type: ignore[type-arg]
    on_append: Callable[[Any], None]

    def append(self, record: Any) -> None:
        super().append(record)
        # A full disk must not fail the compile of a script that is only being watched.
        try:
            self.on_append(record)
        except OSError as error:
            print(f"ctrack: a compile was not recorded: {error}", file=sys.stderr)


def _user_line(stack: Sequence[Any]) -> dict[str, Any] | None:
    """The innermost frame outside torch, since that is the line that the user can change."""
    torch_folder = sys.modules["torch"].__path__[0] + os.sep
    frames = [frame for frame in stack if hasattr(frame, "filename")]
    frames = [frame for frame in frames if not frame.filename.startswith(torch_folder)] or frames
    if not frames:
        return None
    return {"file": frames[-1].filename, "line": frames[-1].lineno, "function": frames[-1].name}
