"""Gets around every backward pass, however the step starts it."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator

import torch

# Is given the pass to run, the tensors that it starts from, and those whose gradients it returns, if any.
Around = Callable[[Callable[[], Any], Any, Any], Any]


@contextlib.contextmanager
def around_backward(around: Around) -> Iterator[None]:
    """At the engine, which `backward()` and `torch.autograd.grad` share under any imported name."""
    variable = torch.autograd.Variable
    engine = variable._execution_engine
    variable._execution_engine = _Engine(engine, around)
    try:
        yield
    finally:
        variable._execution_engine = engine


class _Engine:
    def __init__(self, engine: Any, around: Around) -> None:
        def run_backward(*args: Any, **kwargs: Any) -> Any:
            run = functools.partial(engine.run_backward, *args, **kwargs)
            return around(run, args[0], None if kwargs["accumulate_grad"] else args[4])

        self._engine = engine
        # Or a backward within a compiled function would have Dynamo compile the hook.
        self.run_backward = torch._dynamo.disable(run_backward)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)
