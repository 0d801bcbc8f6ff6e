"""An RNN whose loop over time is unrolled into one graph of 6T + 1 ops."""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor, nn

PARAMS = {"T": [16, 64, 256], "layers": [1, 2, 3]}


def unroll(recurrent: nn.Linear, input: nn.Linear, output: nn.Linear, h: Tensor, T: int, x: Tensor) -> Tensor:
    outputs = []
    for t in range(T):
        h = torch.relu(recurrent(h) + input(x[:, t, :]))
        outputs.append(output(h))
    return torch.stack(outputs, dim=1)


def make_layer(dim: int, device: str) -> list[nn.Linear]:
    recurrent, input, output = (nn.Linear(dim, dim, bias=False, device=device) for _ in range(3))
    nn.init.eye_(recurrent.weight)
    nn.init.normal_(input.weight, std=0.001)
    nn.init.normal_(output.weight, std=0.001)
    return [recurrent, input, output]


def build(
    device: str, T: int, layers: int, batch: int = 8, dim: int = 64, backward: bool = False
) -> Callable[[], object]:
    stack = [make_layer(dim, device) for _ in range(layers)]
    weights = [linear.weight for layer in stack for linear in layer]
    x = torch.randn(batch, T, dim, device=device)
    h = torch.zeros(batch, dim, device=device)
    compiled = torch.compile(unroll)

    def step() -> object:
        y = x
        for layer in stack:
            y = compiled(*layer, h, T, y)
        return (y, torch.autograd.grad(y.sum(), weights)) if backward else y

    return step
