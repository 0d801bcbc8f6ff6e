"""An LSTM loop that layer-norms both gate products and the cell state, beside nn.LSTM."""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor, nn

PARAMS = {"impl": ["library", "builtin", "decomposed"], "backward": [False, True]}


class DecomposedNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.mean(-1, keepdim=True)
        variance = (centred * centred).mean(-1, keepdim=True)
        return centred * torch.rsqrt(variance + 1e-5) * self.weight + self.bias


class Loop(nn.Module):
    def __init__(self, dim: int, norm: Callable[[int], nn.Module]) -> None:
        super().__init__()
        self.input, self.hidden = nn.Linear(dim, 4 * dim, bias=False), nn.Linear(dim, 4 * dim, bias=False)
        self.input_norm, self.hidden_norm, self.cell_norm = norm(4 * dim), norm(4 * dim), norm(dim)

    def forward(self, x: Tensor) -> Tensor:
        h, c = torch.zeros_like(x[0]), torch.zeros_like(x[0])
        outputs = []
        for x_t in x.unbind(0):
            gates = self.input_norm(self.input(x_t)) + self.hidden_norm(self.hidden(h))
            input, forget, candidate, output = gates.chunk(4, 1)
            c = self.cell_norm(forget.sigmoid() * c + input.sigmoid() * candidate.tanh())
            h = output.sigmoid() * c.tanh()
            outputs.append(h)
        return torch.stack(outputs)


class Library(nn.Module):
    """A speed reference: it norms only the output, so it is another function."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.lstm, self.norm = nn.LSTM(dim, dim), nn.LayerNorm(dim)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.lstm(x)[0])


NORMS = {"builtin": nn.LayerNorm, "decomposed": DecomposedNorm}


def build(
    device: str, impl: str, T: int = 4, batch: int = 16, dim: int = 128, backward: bool = False
) -> Callable[[], object]:
    model = Library(dim) if impl == "library" else Loop(dim, NORMS[impl])
    weights = list(model.to(device).requires_grad_(backward).parameters())
    x, upstream = torch.randn(2, T, batch, dim, device=device)
    forward = model if impl == "library" else torch.compile(model)

    def step() -> object:
        y = forward(x)
        return (y, torch.autograd.grad(y, weights, upstream)) if backward else y

    return step
