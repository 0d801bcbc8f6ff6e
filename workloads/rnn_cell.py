"""The gate arithmetic of one LSTM or GRU step, from precomputed input and hidden gates."""

from __future__ import annotations

from typing import Callable, Sequence
from unittest import SkipTest

import torch
from torch import Tensor

PARAMS = {"cell": ["lstm", "gru"], "backward": [False, True]}
TOLERANCE = 1e-5


def lstm(input_gates: Tensor, hidden_gates: Tensor, c: Tensor) -> list[Tensor]:
    input, forget, candidate, output = (input_gates + hidden_gates).chunk(4, 1)
    c = forget.sigmoid() * c + input.sigmoid() * candidate.tanh()
    return [output.sigmoid() * c.tanh(), c]


def gru(input_gates: Tensor, hidden_gates: Tensor, h: Tensor) -> list[Tensor]:
    x_reset, x_update, x_new = input_gates.chunk(3, 1)
    h_reset, h_update, h_new = hidden_gates.chunk(3, 1)
    new = torch.tanh(x_new + torch.sigmoid(x_reset + h_reset) * h_new)
    return [new + torch.sigmoid(x_update + h_update) * (h - new)]


CELLS = {"lstm": (lstm, 4), "gru": (gru, 3)}


def build(
    device: str, cell: str, batch: int = 4, hidden: int = 10, impl: str = "gates", backward: bool = False
) -> Callable[[], object]:
    """impl=library is ATen's fused cell, which only CUDA has."""
    gates, count = CELLS[cell]
    widths = (count * hidden, count * hidden, hidden)
    inputs = [torch.randn(batch, width, device=device, requires_grad=backward) for width in widths]
    upstream = torch.randn(batch, hidden, device=device)

    def fused(*inputs: Tensor) -> list[Tensor]:
        *states, _workspace = getattr(torch.ops.aten, f"_thnn_fused_{cell}_cell")(*inputs)
        return list(states)

    def run(function: Callable[..., Sequence[Tensor]]) -> object:
        states = function(*inputs)
        return (states, torch.autograd.grad(states, inputs, [upstream] * len(states))) if backward else states

    if device.startswith("cuda"):
        torch.testing.assert_close(run(gates), run(fused), rtol=TOLERANCE, atol=TOLERANCE)
    elif impl == "library":
        raise SkipTest("ATen's fused cells need CUDA")
    function = {"gates": torch.compile(gates), "library": fused}[impl]
    return lambda: run(function)
