"""Each `kind` makes torch do one thing that a sample must report."""

import itertools

import torch

PARAMS = {"kind": ["plain"]}


def printing(x):
    print("this breaks the graph")
    return x.cos()


def breaks(x):
    x = printing(x.sin())
    if x.sum() > 0:
        x = x + 1
    return x * 2


def breaks_in_a_loop(x):
    for _ in range(3):
        x = x + 1
        if x.sum() > 0:
            x = x * 2
    return x


def add_length(x, text):
    return x + len(text)


def refusing(graph, inputs):
    raise ValueError("this backend refuses")


def build(device, kind):
    x = torch.ones(4, device=device, requires_grad=kind == "backward")
    lengths = itertools.count()
    if kind in ("limit", "late"):
        torch._dynamo.config.cache_size_limit = 3
        compiled = torch.compile(add_length, backend="eager")
        return lambda: compiled(x, "a" * (next(lengths) if kind == "limit" else next(lengths) == 5))
    if kind == "many":
        torch._dynamo.config.log_compilation_metrics = False
        torch._dynamo.utils.set_compilation_metrics_limit(8)
        functions = [torch.compile(eval(f"lambda x: x + {n}"), backend="eager") for n in range(70)]
        return lambda: [function(x) for function in functions]
    if kind == "backward":
        compiled = torch.compile(lambda x: x.sin().sum())
        return lambda: compiled(x).backward()
    if kind == "eager":
        torch.compile(add_length, backend="aot_eager")
        return lambda: x + 1
    functions = {"breaks": breaks, "loop": breaks_in_a_loop}
    backend = refusing if kind == "refused" else "eager"
    compiled = torch.compile(functions.get(kind, lambda x: x + 1), backend=backend)
    return lambda: compiled(x)
