"""nn.LSTM and nn.GRU, of which Dynamo captures nothing unless allow_rnn is set."""

from __future__ import annotations

from typing import Callable
from unittest import SkipTest

import torch
from torch import nn

PARAMS = [
    {"cell": ["lstm", "gru"], "backward": [False, True]},
    {"cell": ["lstm", "gru"], "allow_rnn": [True]},
]
CELLS = {"lstm": nn.LSTM, "gru": nn.GRU}


def build(
    device: str,
    cell: str,
    layers: int = 1,
    bidirectional: bool = False,
    batch: int = 1,
    T: int = 15,
    input: int = 250,
    hidden: int = 200,
    allow_rnn: bool = False,
    backward: bool = False,
) -> Callable[[], object]:
    if allow_rnn:
        if not hasattr(torch._dynamo.config, "allow_rnn"):
            raise SkipTest(f"torch {torch.__version__} has no allow_rnn setting")
        torch._dynamo.config.allow_rnn = True
    rnn = CELLS[cell](input, hidden, layers, bidirectional=bidirectional, device=device)
    # Without a gradient for its input, a CPU LSTM gets a kernel whose backward Inductor cannot run.
    x = torch.randn(T, batch, input, device=device, requires_grad=backward)
    compiled = torch.compile(rnn)

    def step() -> object:
        with torch.set_grad_enabled(backward):
            y, state = compiled(x)
        return (y, state, torch.autograd.grad(y.sum(), [x, *rnn.parameters()])) if backward else (y, state)

    return step
