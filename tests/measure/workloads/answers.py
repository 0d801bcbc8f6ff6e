"""Steps whose answers are hard to check, and backends that get them slightly wrong."""

import itertools
import os
from dataclasses import dataclass

import torch
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch.utils.checkpoint import checkpoint

from tracker.workloads import transformer_step, unrolled_rnn

STEPS = 4


def scaled(factor):
    def compiler(graph, inputs):
        return lambda *args: [x * factor if is_float(x) else x for x in graph(*args)]

    return compiler


def is_float(x):
    return torch.is_tensor(x) and x.is_floating_point()


def register(name, backend):
    torch._dynamo.register_backend(backend, name=name)


def wrong_when_recompiled(graph, inputs, compiles=itertools.count()):  # noqa: B008
    return scaled(1.001 if next(compiles) else 1)(graph, inputs)


def in_float64(graph, inputs):
    """An honest backend that rounds differently."""

    def run(*args):
        dtype = next(x.dtype for x in args if is_float(x))
        return [
            x.to(dtype) if is_float(x) else x
            for x in graph(*(x.double() if is_float(x) else x for x in args))
        ]

    return run


register("wrong", scaled(1.0002))
register("very_wrong", scaled(1.1))
register("not_a_number", scaled(float("nan")))
register("wrong_gradients", aot_autograd(fw_compiler=scaled(1), bw_compiler=scaled(1.001)))
register(
    "no_gradients", lambda graph, _: lambda *args: [x.detach() + 0 * args[0].sum() for x in graph(*args)]
)
register("wrong_when_recompiled", wrong_when_recompiled)
register("in_float64", in_float64)


def rnn():
    return unrolled_rnn.build("cpu", T=2, layers=3)


def transformer():
    return transformer_step.build("cpu", blocks=1, dim=8, T=4)


def training(returns_weights=False, checkpointed=False):
    # A softmax is blind to the bias before it, whose gradient is therefore nothing but rounding.
    model = nn.Sequential(nn.Linear(16, 16), nn.Softmax(0), nn.Linear(16, 16))
    compiled, optimizer = torch.compile(model), torch.optim.AdamW(model.parameters())
    x = torch.randn(32, 16, requires_grad=checkpointed)

    def step():
        loss = (checkpoint(compiled, x, use_reentrant=True) if checkpointed else compiled(x)).pow(2).sum()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return list(model.parameters()) if returns_weights else loss.item()

    return step


def adamw():
    return training(returns_weights=True)


def checkpointed():
    return training(checkpointed=True)


def backward_within_compile():
    weight = torch.randn(8, requires_grad=True)

    @torch.compile
    def step():
        weight.sin().sum().backward()

    return step


def calling(function, *inputs):
    compiled = torch.compile(function)
    return lambda: compiled(*inputs)


def all_but_zero():
    x = torch.randn(64, 1000)
    return calling(lambda x: x.sum(1), x - x.mean(1, keepdim=True))


def bfloat16():
    model = nn.Sequential(*(module for _ in range(4) for module in (nn.Linear(32, 32), nn.GELU())))
    return calling(model.bfloat16(), torch.randn(8, 32).bfloat16())


def not_finite():
    return calling(lambda x: (x.log(), x.masked_fill(x < 0, torch.finfo().min)), torch.arange(-3.0, 9.0) / 7)


def masked():
    return calling(lambda x: x.masked_fill(x < 0, float("-inf")), torch.randn(9))


def in_place():
    total, x = torch.zeros(4), torch.randn(4)
    return calling(lambda total, x: total.add_(x).sin(), total, x)


def dropout():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Dropout(), nn.Conv2d(4, 4, 3))
    return calling(model, torch.randn(2, 3, 8, 8))


def growing():
    compiled, sizes = torch.compile(lambda x: x.sin()), itertools.chain([2, 2], itertools.repeat(3))
    return lambda: compiled(torch.randn(next(sizes)))


@dataclass
class Output:
    parts: dict


def nested():
    step = calling(lambda x: x.exp(), torch.randn(3))
    return lambda: Output({"text": "ignored", "pid": os.getpid(), "deep": [(step().numpy(),)]})


def silent():
    step = calling(lambda x: x.exp(), torch.randn(3))
    return lambda: step() is None or None


def needs_compiling():
    compiled = torch.compile(nn.Linear(2, 2))
    return lambda: compiled(compiled._orig_mod.bias)


def build(device, kind):
    return globals()[kind]()
