"""The pointwise part of an LSTM step, whose speed is bound by memory bandwidth."""

from __future__ import annotations

import itertools
import random
import statistics
from typing import Callable

import torch
from torch import Tensor

PARAMS = {"dynamic": [False, True], "backward": [False, True]}
STEPS = 12


def pointwise(a: Tensor, b: Tensor, c: Tensor, d: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    input, forget, candidate, output = (a + b + c + d).chunk(4, 1)
    cell = forget.sigmoid() * cell + input.sigmoid() * candidate.tanh()
    return output.sigmoid() * cell.tanh(), cell


def shapes(batch: int, hidden: int, dynamic: bool) -> list[tuple[int, int]]:
    """The full size and, with `dynamic`, a smaller one for each further step."""
    draw = random.Random(0).randint
    return [(batch, hidden)] + [(draw(1, batch), draw(1, hidden)) for _ in range(STEPS - 1) if dynamic]


def bytes_moved(batch: int, hidden: int, dynamic: bool) -> float:
    """In the average step: four gate tensors and the cell state are read, and two states are written."""
    floats = statistics.mean(rows * width for rows, width in shapes(batch, hidden, dynamic))
    return (4 * 4 + 1 + 2) * floats * 4


def build(
    device: str, batch: int = 64, hidden: int = 512, dynamic: bool = False, backward: bool = False
) -> Callable[[], object]:
    series = itertools.cycle(
        [
            [torch.randn(rows, n * width, device=device, requires_grad=backward) for n in (4, 4, 4, 4, 1)]
            for rows, width in shapes(batch, hidden, dynamic)
        ]
    )
    compiled = torch.compile(pointwise)

    def step() -> object:
        inputs = next(series)
        h, cell = compiled(*inputs)
        return (h, cell, torch.autograd.grad(h.sum() + cell.sum(), inputs)) if backward else (h, cell)

    return step
