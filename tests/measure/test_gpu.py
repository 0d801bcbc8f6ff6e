"""What only a CUDA device can show. `make gpu-test` runs these."""

import pytest

from tests.measure.helpers import plan_one, sample_of, write
from tracker.compiles import compile_kind
from tracker.measure.machine import describe_machine
from tracker.measure.options import Options
from tracker.measure.probe import Probe
from tracker.metrics import PHASES

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not describe_machine().gpu, reason="there is no GPU")]
SMALL = {"T": 4, "layers": 1}
REDUCTION = """
    import torch
    def build(device):
        x = torch.randn(512, 4096, device=device)
        compiled = torch.compile(lambda x: (x.sin() * 3).softmax(0).sum(1))
        return lambda: compiled(x)
"""


def cuda(**options):
    return Probe(options=Options(device="cuda", **options))


def runtime_records(sample, timer):
    return [record for record in sample.compiles if compile_kind(record) == "runtime" and record.get(timer)]


def test_auto_takes_the_gpu_and_describes_it():
    with Probe() as probe:
        machine, environment = probe.machine(), probe.environment()
        assert probe.device == "cuda"
    assert all([machine.gpu, machine.driver, environment.cuda, environment.triton])


@pytest.mark.parametrize(("cache", "warm"), [("cold", False), ("warm", True), ("fresh", False)])
def test_each_cache_state_holds_for_every_sample(cache, warm):
    with cuda(cache=cache) as probe:
        case = plan_one(probe, "unrolled_rnn", backward=True, **SMALL)
        samples = [probe.sample(case) for _ in range(2)]
    for sample in samples:
        assert sample.status == "ok", sample.stack
        metrics = sample.metrics
        assert (metrics["graph_op_count"], metrics["cache_hit_count"] > 0) == (25, warm)
        assert metrics["peak_device_bytes"] > 0
        assert sum(metrics.get(phase, 0) for phase in PHASES) == pytest.approx(metrics["compile_time_s"])
        assert warm or metrics["backward_s"] > 0


def test_tritons_cache_is_empty_and_its_workers_are_ready(tmp_path, monkeypatch):
    (users := tmp_path / "triton").mkdir()
    monkeypatch.setenv("TRITON_CACHE_DIR", str(users))
    source = """
        import glob, os, torch
        from torch._inductor.async_compile import AsyncCompile
        def kernels():
            return glob.glob(os.environ["TRITON_CACHE_DIR"] + "/**/*.cubin", recursive=True)
        def build(device):
            assert not kernels()
            assert AsyncCompile.use_process_pool()
            compiled = torch.compile(lambda x: x.sin() + 1)
            def step():
                compiled(torch.ones(64, device=device))
                assert kernels()
            return step
    """
    with cuda() as probe:
        case = plan_one(probe, write(tmp_path / "workers.py", source))
        assert [probe.sample(case).stack for _ in range(2)] == [None, None]
    assert not list(users.iterdir())


def test_autotuning_is_recorded_and_its_calls_are_not_counted(tmp_path):
    with cuda(mode="max-autotune-no-cudagraphs") as probe:
        case = plan_one(probe, write(tmp_path / "reduction.py", REDUCTION))
        sample = probe.sample(case)
    assert runtime_records(sample, "runtime_triton_autotune_time_us")
    assert (sample.metrics["autotune_s"] > 0, sample.metrics["compile_count"]) == (True, 1)
    with cuda() as probe:
        case = plan_one(probe, tmp_path / "reduction.py")
        first, second = (probe.sample(case, counted=True).metrics["python_calls"] for _ in range(2))
    assert second == pytest.approx(first, rel=1e-4)


def test_cuda_graphs_are_recorded_and_are_no_recompile(tmp_path):
    with cuda(mode="reduce-overhead") as probe:
        sample = sample_of(probe, write(tmp_path / "reduction.py", REDUCTION))
    assert runtime_records(sample, "runtime_cudagraphify_time_us")
    assert (sample.status, sample.metrics["recompile_count"]) == ("ok", 0)


def test_running_out_of_device_memory_is_a_sample(tmp_path):
    source = "import torch\ndef build(device):\n    return lambda: torch.empty(2**42, device=device)"
    with cuda() as probe:
        sample = sample_of(probe, write(tmp_path / "huge.py", source))
        assert (sample.status, "CUDA out of memory" in sample.message) == ("oom", True)
        assert sample_of(probe, "unrolled_rnn", **SMALL).status == "ok"


def test_a_cpu_case_does_not_start_cuda(tmp_path):
    source = "import torch\ndef build(device):\n    assert not torch.cuda.is_available()\n    return int"
    with Probe(options=Options(device="cpu")) as probe:
        assert sample_of(probe, write(tmp_path / "hidden.py", source)).status == "ok"


def test_the_reference_size():
    with cuda() as probe:
        sample = sample_of(probe, "unrolled_rnn", T=1024, layers=1)
    assert (sample.status, sample.metrics["graph_op_count"]) == ("ok", 6145)
