"""The backend `torchscript`: torch.jit.script where that takes the code, and torch.jit.trace elsewhere."""

from __future__ import annotations

import contextlib
import functools
import inspect
import time
import unittest
from typing import Any, Callable, Iterator

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from .backward import around_backward
from .events import Emit
from .timing import WARM_UP_STEPS, synchronize

_BY_VALUE = (bool, int, float, str, type(None))


class TorchScript:
    """torch logs no record of it, so each compile is a `script` event, with its `seconds` and `ops`."""

    def __init__(self, emit: Emit, device: str) -> None:
        self._emit, self._device = emit, device
        self._first_calls: dict[object, list[float]] = {}

    def compile(self, model: Any) -> Any:
        """As with torch.compile, nothing happens before the first call."""
        if isinstance(model, torch.nn.Module):
            return _ScriptedModule(model, _Scripted(self, model))
        scripted = _Scripted(self, model)
        return functools.wraps(model)(lambda *args, **kwargs: scripted.call(args, kwargs))

    @contextlib.contextmanager
    def optimising(self) -> Iterator[None]:
        """It optimises in the first calls, so what they take beyond later ones is compile time."""
        with around_backward(lambda run, *_: self.timed("backward", run)):
            yield
        calls = [(times[:WARM_UP_STEPS], times[WARM_UP_STEPS:]) for times in self._first_calls.values()]
        excess = sum(
            max(0.0, sum(first) - len(first) * min(later or first, default=0)) for first, later in calls
        )
        if self._first_calls.keys() - {"backward"}:
            self._emit("script", seconds=excess, ops=None)

    def timed(self, key: object, call: Callable[[], Any]) -> Any:
        times = self._first_calls.setdefault(key, [])
        if len(times) >= 2 * WARM_UP_STEPS:
            return call()
        synchronize(self._device)
        start = time.perf_counter()
        result = call()
        synchronize(self._device)
        times.append(time.perf_counter() - start)
        return result

    def build(self, make: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        built = make()
        seconds = time.perf_counter() - start
        self._emit("script", seconds=seconds, ops=_count_ops(built.inlined_graph))
        return built


class _Scripted:
    def __init__(self, backend: TorchScript, model: Any) -> None:
        self._backend, self._model = backend, model
        # Module.compile hands over the module's _call_impl.
        self._target = model.__self__ if getattr(model, "__name__", "") == "_call_impl" else model
        self._scripts: dict[bool, Any] = {}
        self._traces: dict[Any, tuple[Any, Any, list[Any]]] = {}
        self._refusal: str | None = None

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if torch.jit.is_tracing():
            return self._model(*args, **kwargs)
        training = getattr(self._target, "training", True)  # a scripted module keeps the mode that it had
        if training not in self._scripts and self._refusal is None:
            try:
                self._scripts[training] = self._backend.build(lambda: torch.jit.script(self._target))
            except Exception as error:
                self._refusal = _first_line(error)
        if training in self._scripts:
            script = self._scripts[training]
            try:
                return self._backend.timed(id(script), lambda: script(*args, **kwargs))
            except RuntimeError as error:
                # An argument without an annotation was taken for a tensor.
                if "Expected a value of type" not in _first_line(error):
                    raise
                self._scripts, self._refusal = {}, _first_line(error)
        return self._call_trace(args, kwargs, training)

    def _call_trace(self, args: tuple[Any, ...], kwargs: dict[str, Any], training: bool) -> Any:
        """A trace holds for the shapes and the other arguments that it saw."""
        leaves, layout = tree_flatten((args, kwargs))
        key = (training, torch.is_grad_enabled(), *kwargs, *map(_signature, leaves))
        tensors = tuple(filter(torch.is_tensor, leaves))
        if key in self._traces:
            trace, result_layout, result = self._traces[key]
            outputs = self._backend.timed(id(trace), lambda: trace(*tensors))
            return tree_unflatten(_with_tensors(result, outputs), result_layout)
        results = []

        def run(*tensors: Any) -> tuple[Any, ...]:
            args, kwargs = tree_unflatten(_with_tensors(leaves, tensors), layout)
            results.append(self._model(*args, **kwargs))
            return tuple(filter(torch.is_tensor, tree_flatten(results[0])[0]))

        holder = _Holder(run, [self._target, *leaves, *_surroundings(self._target)])
        try:
            trace = self._backend.build(lambda: torch.jit.trace(holder, tensors, check_trace=False))
        except Exception as error:
            reasons = f"script ({self._refusal}) nor trace ({_first_line(error)})"
            raise unittest.SkipTest(f"TorchScript can neither {reasons} this workload") from error
        result, result_layout = tree_flatten(results[0])
        self._traces[key] = trace, result_layout, result
        # Tracing ran the code. A second run would update its state and draw its random numbers twice.
        return results[0]


class _Holder(torch.nn.Module):  # type: ignore[misc]
    """A trace can use only the weights that belong to the module being traced."""

    def __init__(self, run: Callable[..., Any], around: list[Any]) -> None:
        super().__init__()
        self._run = run
        self.held = torch.nn.ModuleList({id(x): x for x in around if isinstance(x, torch.nn.Module)}.values())

    def forward(self, *tensors: Any) -> Any:
        return self._run(*tensors)


class _ScriptedModule(torch.nn.Module):  # type: ignore[misc]
    """Stands in for the module, as torch.compile's wrapper does."""

    def __init__(self, module: Any, scripted: _Scripted) -> None:
        super().__init__()
        self._orig_mod, self._scripted = module, scripted

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._scripted.call(args, kwargs)

    def __getattr__(self, name: str) -> Any:
        module = super().__getattr__("_orig_mod")
        return module if name == "_orig_mod" else getattr(module, name)


def warm_up(device: str) -> None:
    """Its first use loads operator tables and starts the fuser."""
    unrelated = torch.jit.script(
        torch.nn.Sequential(torch.nn.Linear(37, 43, device=device), torch.nn.Softsign())
    )
    for _ in range(WARM_UP_STEPS):
        unrelated(torch.ones(11, 37, device=device)).sum().backward()


def _surroundings(function: Any) -> list[Any]:
    found = [getattr(function, "__self__", None)]
    with contextlib.suppress(TypeError, ValueError):  # no function, or its closure is not filled yet
        variables = inspect.getclosurevars(function)
        found += [*variables.nonlocals.values(), *variables.globals.values()]
    return found


def _signature(value: Any) -> Any:
    if torch.is_tensor(value):
        return value.shape, value.dtype, value.device
    return value if isinstance(value, _BY_VALUE) else (type(value), id(value))


def _with_tensors(leaves: list[Any], tensors: Any) -> list[Any]:
    remaining = iter([tensors] if torch.is_tensor(tensors) else tensors)
    return [next(remaining) if torch.is_tensor(leaf) else leaf for leaf in leaves]


def _count_ops(block: Any) -> int:
    nodes = list(block.nodes())
    own = sum(not node.kind().startswith("prim::") for node in nodes)
    return own + sum(_count_ops(inner) for node in nodes for inner in node.blocks())


def _first_line(error: Exception) -> str:
    return next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)
