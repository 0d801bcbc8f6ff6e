"""Run time and the check on a CUDA device."""

import pytest

from tests.measure.helpers import sample_of, write
from tracker.measure.machine import describe_machine
from tracker.measure.options import Options
from tracker.measure.probe import Probe
from tracker.measure.workloads import built_in_workloads

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not describe_machine().gpu, reason="there is no GPU")]


@pytest.mark.parametrize("name", built_in_workloads())
def test_a_default_sweeps_last_case_is_timed_and_checked(name):
    with Probe(options=Options(device="cuda")) as probe:
        sample = probe.sample(
            probe.plan([built_in_workloads()[name]], {"T": [8]} if "unrolled" in name else {})[-1]
        )
    assert (sample.status, sample.message) == ("ok", None), sample.stack
    assert min(sample.metrics["run_time_s"], sample.metrics["eager_time_s"]) > 0


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_gate_arithmetic_agrees_with_atens_fused_cell(cell):
    with Probe(options=Options(device="cuda")) as probe:
        for impl in ("gates", "library"):
            sample = sample_of(probe, "rnn_cell", cell=cell, impl=impl, backward=True)
            assert (sample.status, sample.message) == ("ok", None), sample.stack


@pytest.mark.parametrize(
    ("backend", "mode"), [("torchscript", None), (None, "reduce-overhead"), (None, "max-autotune")]
)
def test_dropout_and_training_pass_the_check(backend, mode):
    with Probe(options=Options(device="cuda", backend=backend, mode=mode)) as probe:
        sample = sample_of(probe, "transformer_step", blocks=1, regional=False)
    assert (sample.status, sample.message) == ("ok", None), sample.stack
    assert sample.metrics["run_forward_s"] + sample.metrics["run_backward_s"] < sample.metrics["run_time_s"]


def test_run_time_waits_for_the_device(tmp_path):
    source = """
        import torch
        def build(device):
            x, compiled = torch.ones(8, device=device), torch.compile(lambda x: x + 1)
            return lambda: (torch.cuda._sleep(10**8), compiled(x))
    """
    with Probe(options=Options(device="cuda")) as probe:
        metrics = sample_of(probe, write(tmp_path / "busy.py", source)).metrics
    assert min(metrics["run_time_s"], metrics["eager_time_s"]) > 0.02  # 10**8 cycles, at under 5 GHz
