"""Steps that take known times."""

import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import torch

STEPS = 6


def pausing(graph, inputs):
    return lambda *args: (time.sleep(0.002), graph(*args))[1]


class SlowBackward(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.clone())
    backward = staticmethod(lambda _, gradient: (time.sleep(0.004), gradient)[1])


def bytes_moved(size):
    return size * 4


def build(device, kind, size=3):
    with Path("builds").open("a") as log:
        log.write(f"{kind}\n")
    x = torch.ones(size, requires_grad=kind == "backward")
    compiled = torch.compile(lambda x, text: x + len(text), backend=pausing)
    texts = {
        "finite": iter(["a"] * STEPS),
        "late": itertools.chain(["a"] * (STEPS + 1), itertools.repeat("b")),
        "restless": map(str, itertools.count()),
    }.get(kind, itertools.repeat("a"))
    torch._dynamo.config.cache_size_limit = 1000

    if kind == "crowded":
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        subprocess.Popen([sys.executable, "-c", "while True: pass"])

    def step():
        if kind == "crowded":
            sum(range(10**6))
        y = compiled(x, next(texts))
        if kind == "backward":
            SlowBackward.apply(y).sum().backward()
        return y

    return step
