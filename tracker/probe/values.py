"""What a step computes: the values that it returns, and the gradients of its backward passes."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import zlib
from typing import Any, Callable, Iterator, Mapping

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .backward import around_backward

# Of a larger tensor, this many elements are kept, evenly spread: of what the first step returns, and else.
_MOST_AT_FIRST = 2**20
_MOST = 2**14
_MOST_NESTING = 16


class Recorder:
    def __init__(self) -> None:
        self._passes: list[list[dict[str, Any]]] = []
        self._leaves: dict[int, Any] | None = None
        self._origins: dict[int, tuple[Any, int]] = {}
        self._most = _MOST_AT_FIRST

    def record(self, step: Callable[[], Any]) -> dict[str, Any]:
        """`returned` holds values by name, and `passes` each backward's gradients, in no order.

        `trained` says that an earlier step has changed the weights.
        """
        self._passes = []
        trained = any(_fingerprint(leaf) != origin for leaf, origin in self._origins.values())
        with around_backward(self._record_backward):
            result = step()
        with _disable_current_modes():
            returned = {name: _kept(tensor, self._most) for name, tensor in _tensors(result, "result")}
        self._most = _MOST
        returned = {name: kept for name, kept in returned.items() if kept}
        return {"returned": returned, "passes": self._passes, "trained": trained}

    def _record_backward(self, run: Callable[[], Any], roots: Any, inputs: Any) -> Any:
        if _is_traced(roots):
            return run()
        if self._leaves is not None:  # checkpointing reaches its weights only in a pass of its own
            self._leaves.update({id(x): x for x in _leaves_below(roots) if isinstance(x, torch.nn.Parameter)})
            return run()
        self._leaves = leaves = {id(leaf): leaf for leaf in _leaves_below(roots)} if inputs is None else {}
        try:
            result = run()
        finally:
            self._leaves = None
        pairs = [(leaf, leaf.grad) for leaf in leaves.values()] if inputs is None else zip(inputs, result)
        with _disable_current_modes():
            kept = [(leaf, _kept(gradient, _MOST)) for leaf, gradient in pairs]
            self._passes.append(
                [{**gradient, "of": self._origin(leaf)} for leaf, gradient in kept if gradient]
            )
        return result

    def _origin(self, leaf: Any) -> int:
        """A weight has no name here, so it is known in another process by the values that it began with."""
        if id(leaf) in self._origins:
            return self._origins[id(leaf)][1]
        origin = _fingerprint(leaf)
        if isinstance(leaf, torch.nn.Parameter):
            self._origins[id(leaf)] = leaf, origin
        return origin


def _fingerprint(tensor: Any) -> int:
    with _disable_current_modes():
        kept = _kept(tensor, 64)
    return zlib.crc32(repr(kept and kept["values"].tolist()).encode())


def _is_traced(roots: Any) -> bool:
    """The compiler and torch.func run the engine too, on tensors that are not the step's own."""
    tensors = [root for root in roots if isinstance(root, torch.Tensor)]
    wrapped = any(map(torch._C._functorch.is_functorch_wrapped_tensor, tensors))
    return wrapped or torch._guards.detect_fake_mode(tensors) is not None


def _leaves_below(roots: Any) -> list[Any]:
    nodes, seen = [getattr(root, "grad_fn", None) for root in roots], set()
    while nodes:
        node = nodes.pop()
        if node is not None and node not in seen:
            seen.add(node)
            nodes += [below for below, _ in node.next_functions]
    return [node.variable for node in seen if type(node).__name__ == "AccumulateGrad"]


def _tensors(value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    items: Any = ()
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, (int, float, complex)) or hasattr(value, "__array__"):
        with contextlib.suppress(TypeError, ValueError, RuntimeError, OverflowError):  # not numbers after all
            yield name, torch.as_tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
    elif isinstance(value, Mapping):
        items = ((f"[{key!r}]", item) for key, item in value.items())
    elif isinstance(value, (list, tuple)):
        items = ((f"[{index}]", item) for index, item in enumerate(value))
    elif dataclasses.is_dataclass(value):
        items = ((f".{field.name}", getattr(value, field.name, None)) for field in dataclasses.fields(value))
    for key, item in items if depth < _MOST_NESTING else ():
        yield from _tensors(item, name + key, depth + 1)


def _kept(tensor: Any, most: int) -> dict[str, Any] | None:
    """A copy, since the next step may overwrite it. None for what has no plain values."""
    if not isinstance(tensor, torch.Tensor) or tensor.is_meta or tensor.is_nested:
        return None
    plain = tensor.detach()
    plain = plain.to_local() if hasattr(plain, "to_local") else plain
    plain = plain.dequantize() if plain.is_quantized else plain.to_dense()
    plain = torch.view_as_real(plain.resolve_conj()) if plain.is_complex() else plain
    stride = max(1, -(-plain.numel() // most))
    while math.gcd(stride, plain.numel() or 1) > 1:  # or whole columns would be passed over
        stride += 1
    return {
        "shape": tuple(tensor.shape),
        "precision": torch.finfo(plain.dtype).eps if plain.is_floating_point() else 0.0,
        "values": plain.reshape(-1)[::stride].to("cpu", copy=True).contiguous(),
    }
