"""Controls for the fixed cost of a compile: models so small that little else is left."""

from __future__ import annotations

from typing import Callable

import torch
from torch import Tensor, nn

PARAMS = {"model": ["lenet", "batch_norm", "log", "optional", "two_shapes"], "backward": [False, True]}


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )


class BatchNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_variance", torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        mean, variance = x.mean(0), x.var(0, unbiased=False)
        self.running_mean.mul_(0.9).add_(0.1 * mean.detach())
        self.running_variance.mul_(0.9).add_(0.1 * x.detach().var(0))
        return (x - mean) * torch.rsqrt(variance + 1e-5) * self.weight + self.bias


class Log(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.log(x + 1e-8)


class WithOptional(nn.Module):
    def __init__(self, inner: nn.Module | None) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        if self.inner is not None:
            x = self.inner(x)
        return x.tanh()


class TwoShorter(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x[:, 2:] - 2 * x[:, 1:-1] + x[:, :-2]


# The calls of one step: a module, and the shape of its input.
MODELS: dict[str, Callable[[], list[tuple[nn.Module, tuple[int, ...]]]]] = {
    "lenet": lambda: [(lenet(), (8, 1, 32, 32))],
    "batch_norm": lambda: [(BatchNorm(16), (32, 16))],
    "log": lambda: [(Log(), (5, 5))],
    "optional": lambda: [(WithOptional(inner), (4, 8)) for inner in (nn.Linear(8, 8), None)],
    "two_shapes": lambda: [(module, shape) for module in [TwoShorter()] for shape in ((4, 10), (4, 17))],
}


def build(device: str, model: str, backward: bool = False) -> Callable[[], object]:
    calls = []
    for module, shape in MODELS[model]():
        module.to(device).requires_grad_(backward)
        x = torch.rand(shape, device=device, requires_grad=backward)
        calls.append((torch.compile(module), x, [x, *module.parameters()], list(module.buffers())))

    def step() -> object:
        results = []
        for compiled, x, leaves, buffers in calls:
            y = compiled(x)
            results.append((y, buffers, torch.autograd.grad(y.pow(3).sum(), leaves) if backward else ()))
        return results

    return step
