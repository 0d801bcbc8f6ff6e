"""Lists of backends, and the backend `torchscript`."""

import pytest

from tests.measure.helpers import sample_of, write
from tracker.errors import InputError
from tracker.measure.options import Options
from tracker.measure.probe import Probe

SCRIPTS = """
    import torch
    from torch import nn

    @torch.compile
    def decorated(x: torch.Tensor, times: int) -> torch.Tensor:
        return defined_later(x) * times

    def defined_later(x):
        return x.sin()

    def unannotated(x, times):
        return x * times

    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(3))
        def forward(self, x, **unscriptable):
            return {"y": nn.functional.dropout(x) + self.calls.add_(1), "text": "kept"}

    def build(device, kind):
        x, weight, linear = torch.randn(3), torch.randn(3, requires_grad=True), nn.Linear(3, 3)
        if kind == "method":
            linear.compile()
        counting, plain, closure = map(torch.compile, (Counting(), unannotated, lambda x: linear(x)))
        lost = torch.compile(lambda x: x * weight)
        return {
            "decorated": lambda: decorated(x, 3),
            "method": lambda: linear(x),
            "state": lambda: (counting(x)["y"], counting.calls),
            "unannotated": lambda: (plain(x, 2), plain(x, 3)),
            "closure": lambda: closure(x).sum().backward(),
            "neither": lambda: lost(x),
        }[kind]
"""


@pytest.mark.parametrize(
    ("backend", "mode", "setups"),
    [
        (None, None, [(None, None)]),
        (None, "a,b", [(None, "a"), (None, "b")]),
        ("none, eager,none", "a", [("none", None), ("eager", "a")]),
        ("aot_eager,inductor", "a,b", [("aot_eager", None), ("inductor", "a"), ("inductor", "b")]),
    ],
)
def test_each_backend_goes_with_the_modes_that_it_takes(backend, mode, setups):
    assert Options(backend=backend, mode=mode).setups == setups


@pytest.mark.parametrize(
    ("backend", "mode", "message"),
    [
        ("eager,", None, "--backend takes"),
        (None, " ", "--mode takes"),
        ("none,torchscript", "a", "does not call"),
    ],
)
def test_a_list_that_makes_no_sense_is_refused(backend, mode, message):
    with pytest.raises(InputError, match=message):
        Options(backend=backend, mode=mode)


@pytest.fixture(scope="module")
def torchscript():
    with Probe(options=Options(device="cpu", backend="torchscript", samples=30)) as opened:
        yield opened


@pytest.mark.parametrize(
    ("kind", "compiles"), [("decorated", 1), ("method", 1), ("state", 1), ("unannotated", 3), ("closure", 1)]
)
def test_torchscript_scripts_or_else_traces(torchscript, tmp_path, kind, compiles):
    sample = sample_of(torchscript, write(tmp_path / "scripts.py", SCRIPTS), kind=kind)
    assert (sample.status, sample.message, sample.compiles) == ("ok", None, []), sample.stack
    assert (sample.metrics["compile_count"], sample.metrics["recompile_count"]) == (compiles, 0)
    assert min(sample.metrics[name] for name in ("compile_time_s", "graph_op_count", "run_time_s")) > 0


def test_what_torchscript_cannot_take_is_skipped_with_the_reason(torchscript, tmp_path):
    sample = sample_of(torchscript, write(tmp_path / "scripts.py", SCRIPTS), kind="neither")
    assert (sample.status, "requires grad" in sample.message) == ("skipped", True)
