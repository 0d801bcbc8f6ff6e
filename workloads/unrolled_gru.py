"""A GRU written as a Python loop, beside nn.GRU with the same weights."""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor, nn

PARAMS = {"impl": ["loop", "library"], "T": [4, 8], "backward": [False, True]}


def gru_loop(
    x: Tensor, h: Tensor, w_input: Tensor, w_hidden: Tensor, b_input: Tensor, b_hidden: Tensor
) -> Tensor:
    outputs = []
    for x_t in x.unbind(0):
        x_reset, x_update, x_new = torch.addmm(b_input, x_t, w_input.t()).chunk(3, 1)
        h_reset, h_update, h_new = torch.addmm(b_hidden, h, w_hidden.t()).chunk(3, 1)
        new = torch.tanh(x_new + torch.sigmoid(x_reset + h_reset) * h_new)
        h = new + torch.sigmoid(x_update + h_update) * (h - new)
        outputs.append(h)
    return torch.stack(outputs)


def build(
    device: str, impl: str, T: int, batch: int = 32, dim: int = 256, backward: bool = False
) -> Callable[[], object]:
    gru = nn.GRU(dim, dim, device=device).requires_grad_(backward)
    weights = list(gru.parameters())
    x, upstream = torch.randn(2, T, batch, dim, device=device)
    h = torch.zeros(batch, dim, device=device)
    loop = torch.compile(gru_loop)
    ways: dict[str, Callable[[], Tensor]] = {
        "loop": lambda: loop(x, h, *weights),
        "library": lambda: gru(x, h[None])[0],
    }

    def step() -> object:
        y = ways[impl]()
        return (y, torch.autograd.grad(y, weights, upstream)) if backward else y

    return step
