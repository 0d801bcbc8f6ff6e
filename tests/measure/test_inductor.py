"""Real Inductor compiles of the main workload, in each cache state."""

import os
import shutil

import pytest

from tests.measure.helpers import QUIRKS, plan_one, sample_of, write
from tracker.compiles import compile_kind
from tracker.measure.options import Options
from tracker.measure.probe import Probe
from tracker.measure.workloads import find_workload
from tracker.metrics import PHASES

TIMES = ("compile_time_s", "first_call_s", "cpu_time_s", "entire_frame_compile_time_s")
SMALL = {"T": 2, "layers": 1}


@pytest.fixture(scope="module")
def users_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("users-cache")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            patch.setenv(name, str(folder))
        patch.setenv("TORCHINDUCTOR_FORCE_DISABLE_CACHES", "1")
        yield folder


@pytest.fixture(scope="module")
def probe(users_cache):
    with Probe(options=Options(device="cpu")) as opened:
        yield opened


def test_three_layers_compile_twice_and_the_phases_add_up(probe):
    sample = sample_of(probe, "unrolled_rnn", T=3, layers=3)
    assert [record["graph_op_count"] for record in sample.compiles] == [19, 19]
    metrics = sample.metrics
    assert (metrics["compile_count"], metrics["recompile_count"], metrics["graph_break_count"]) == (2, 0, 0)
    assert sum(metrics.get(phase, 0) for phase in PHASES) == pytest.approx(metrics["compile_time_s"])
    assert metrics["compile_time_s"] == pytest.approx(
        sum(r["duration_us"] for r in sample.compiles) / 1e6, 0.02
    )
    assert all(metrics[name] > 0 for name in (*TIMES, "kernel_count", "guard_count", "peak_rss_bytes"))
    assert not {"peak_device_bytes", "backward_s", "python_calls"} & set(metrics)
    [recompile] = sample.recompiles
    assert (recompile.file, recompile.function) == ("unrolled_rnn.py", "unroll")
    assert "requires_grad" in recompile.reason


def test_a_backward_is_a_record_and_a_phase_of_its_own(probe):
    sample = sample_of(probe, QUIRKS, kind="backward")
    assert [compile_kind(record) for record in sample.compiles] == ["forward", "backward"]
    assert sample.metrics["compile_count"] == 1
    assert 0 < sample.metrics["backward_s"] < sample.metrics["compile_time_s"]


def test_no_cache_setting_makes_a_cold_sample_warm(probe, users_cache, tmp_path):
    source = f"""
        import os, torch
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = {str(users_cache)!r}
        def build(device):
            compiled = torch.compile(lambda x: x + 1)
            return lambda: compiled(torch.ones(4))
    """
    case = plan_one(probe, write(tmp_path / "own_cache.py", source))
    samples = [probe.sample(case) for _ in range(2)]
    assert [(s.metrics["cache_hit_count"], s.metrics["kernel_count"]) for s in samples] == [(0, 1), (0, 1)]
    assert not os.listdir(users_cache)  # noqa: PTH208


def test_calls_repeat_in_another_probe_and_from_another_folder(probe, tmp_path):
    first = sample_of(probe, "unrolled_rnn", counted=True, **SMALL)
    assert first.counted
    assert list(first.metrics) == ["python_calls"]
    assert not first.compiles
    assert sum(first.functions.values()) == first.metrics["python_calls"]
    assert "torch/_inductor/ir.py:get_name" in first.functions
    assert not [name for name in first.functions if name.startswith("/") or "0x" in name or "<list" in name]
    copy = shutil.copy(find_workload("unrolled_rnn").path, tmp_path)
    with Probe(options=Options(device="cpu"), cwd=tmp_path) as other:
        again, moved = (sample_of(other, file, counted=True, **SMALL) for file in ("unrolled_rnn", copy))
        assert other.environment() == probe.environment()
    assert again.metrics["python_calls"] == pytest.approx(first.metrics["python_calls"], rel=1e-4)
    assert moved.metrics["python_calls"] == pytest.approx(first.metrics["python_calls"], rel=1e-3)


def test_the_environment_is_described(probe):
    environment = probe.environment("nightly")
    assert environment.name == "nightly"
    assert all([environment.torch, environment.torch_commit, environment.compiler, environment.vector_isa])
    assert '"max_autotune": false' in environment.configs["inductor_config"]
    assert '"suppress_errors": false' in environment.configs["dynamo_config"]


@pytest.mark.parametrize(
    ("options", "hits"),
    [({"cache": "warm"}, 1), ({"cache": "fresh"}, 0), ({"warm_up": "after-fork"}, 0)],
    ids=["warm", "fresh", "the order that CUDA takes"],
)
def test_each_state_holds_for_every_sample(users_cache, tmp_path, options, hits):
    source = """
        import glob, os, sys, torch
        TOLERANCE = None
        def build(device):
            headers = glob.glob(os.environ["TMPDIR"] + "/torchinductor_*/precompiled_headers/*.?ch")
            cached = glob.glob(os.environ["TORCHINDUCTOR_CACHE_DIR"] + "/fxgraph/*")
            seen = bool(headers), bool(cached), "torch._inductor.codegen.cpp" in sys.modules
            compiled = torch.compile(function := lambda x: x + 1)
            with open(os.devnull if compiled is function else "seen", "a") as file:  # not the eager side
                print(*seen, file=file)
            return lambda: compiled(torch.ones(4))
    """
    with Probe(options=Options(device="cpu", **options), cwd=tmp_path) as probe:
        case = plan_one(probe, write(tmp_path / "looks.py", source))
        samples = [probe.sample(case) for _ in range(2)]
        assert probe.result(case, samples).cache == options.get("cache", "cold")
    assert [(s.status, s.metrics["cache_hit_count"]) for s in samples] == [("ok", hits)] * 2
    toolchain, warmed_up = options.get("cache") != "fresh", "warm_up" in options
    assert (tmp_path / "seen").read_text().splitlines()[-2:] == [f"{toolchain} {bool(hits)} {warmed_up}"] * 2
    assert not os.listdir(users_cache)  # noqa: PTH208
