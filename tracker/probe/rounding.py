"""Runs eager code as if it rounded differently, to show how much of a difference rounding can explain.

Every operation gets its inputs moved at random by about their last place (Monte Carlo arithmetic).
"""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

_FLOATS = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
_FLOAT32 = 2.0**-23
_TENSOR_FLOAT = 2.0**-10
# A sum in another order is off by a few places. Half-precision sums are taken in float32, so they are not.
_FLOAT32_PLACES = 4
# These write to arguments without saying so.
_UNDECLARED_WRITES = ("batch_norm",)


class OtherRounding(TorchDispatchMode):  # type: ignore[misc]
    """Trials 2n and 2n + 1 move everything in opposite directions, so one of them crosses a nearby edge."""

    def __init__(self, trial: int) -> None:
        super().__init__()
        self.precision = _FLOAT32  # the coarsest that any operation worked in
        self._seed, self._sign = trial // 2, (-1) ** trial
        self._generators: dict[Any, Any] = {}

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, moved = operation.__name__, list(args)
        for index, (value, declared) in enumerate(zip(args, operation._schema.arguments)):
            statistics = declared.name.startswith("running_") and any(s in name for s in _UNDECLARED_WRITES)
            if declared.alias_info is None and not statistics:  # neither viewed nor written
                moved[index] = tree_map(lambda item: self._moved(item, name), value)
        return operation(*moved, **(kwargs or {}))

    def _moved(self, x: Any, operation: str) -> Any:
        plain = type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided
        if not plain or x.dtype not in _FLOATS or x.is_meta or x.is_nested:
            return x
        precision = _TENSOR_FLOAT if _uses_tensor_float(x, operation) else torch.finfo(x.dtype).eps
        self.precision = max(self.precision, precision)
        if x.device not in self._generators:  # its own, so that dropout draws what it drew before
            self._generators[x.device] = torch.Generator(x.device).manual_seed(self._seed)
        noise = torch.rand(
            x.shape, generator=self._generators[x.device], device=x.device, dtype=torch.float32
        )
        size = self._sign * precision * (_FLOAT32_PLACES if precision <= _FLOAT32 else 1)
        # Whole numbers are exact, and may be counts or indices. The layout decides what dropout draws.
        moved = torch.where(x == x.round(), x, x + x * ((2 * noise - 1) * size).to(x.dtype))
        return torch.empty_like(x).copy_(moved)


def _uses_tensor_float(x: Any, operation: str) -> bool:
    if not x.is_cuda or x.dtype != torch.float32:
        return False
    if "convolution" in operation or "cudnn" in operation:
        return True  # cuDNN's default
    matmul = torch.backends.cuda.matmul
    allowed = matmul.fp32_precision == "tf32" if hasattr(matmul, "fp32_precision") else matmul.allow_tf32
    return bool(allowed) and "mm" in operation
