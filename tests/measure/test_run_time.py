"""Timing later steps. A sleep lasts at least as long as it is told to, however busy the machine is."""

import pytest

from tests.measure.helpers import QUIRKS, plan_one, sample_of
from tracker.measure.options import Options
from tracker.measure.probe import Probe
from tracker.metrics import undisturbed

PACES = QUIRKS.with_name("paces.py")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("paces")


@pytest.fixture(scope="module")
def probe(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "2")
        patch.delenv("MKL_NUM_THREADS", raising=False)
        with Probe(options=Options(device="cpu", samples=10), cwd=folder) as opened:
            yield opened


def test_every_sample_is_timed_eager_in_the_first_three_and_checked_once(probe, folder):
    case = plan_one(probe, PACES, kind="steady")
    samples = [probe.sample(case).metrics for _ in range(4)]
    assert all(metrics["run_time_s"] >= 0.002 and metrics["run_time_deviation_s"] > 0 for metrics in samples)
    assert ["eager_time_s" in metrics for metrics in samples] == [True, True, True, False]
    assert min(metrics["eager_time_s"] for metrics in samples[:3]) < samples[0]["run_time_s"]
    assert (folder / "builds").read_text().count("steady") == 4 + 3 + 1
    assert samples[0]["bandwidth"] == pytest.approx(12 / samples[0]["run_time_s"])
    assert samples[0]["thread_count"] == 2
    assert "run_backward_s" not in samples[0]
    assert set(probe.sample(case, counted=True).metrics) == {"python_calls"}


def test_forward_and_backward_are_apart(probe):
    metrics = sample_of(probe, PACES, kind="backward").metrics
    assert metrics["run_forward_s"] >= 0.002
    assert min(metrics["run_backward_s"], metrics["eager_backward_s"]) >= 0.004
    assert metrics["run_forward_s"] + metrics["run_backward_s"] <= metrics["run_time_s"] * 1.01
    assert {"run_forward_deviation_s", "run_backward_deviation_s", "eager_forward_s"} <= metrics.keys()


def test_times_are_marked_when_other_processes_take_the_core(probe):
    metrics = sample_of(probe, PACES, kind="crowded").metrics
    assert min(metrics["run_wait_share"], metrics["eager_wait_share"]) > 0.1
    assert {"compile_time_s", "run_time_s", "eager_time_s", "bandwidth"} & undisturbed(metrics).keys() == {
        "compile_time_s"
    }


def test_a_compile_during_timing_is_in_no_metric(probe):
    sample = sample_of(probe, PACES, kind="late")
    assert (len(sample.compiles), sample.metrics["recompile_count"], sample.recompiles) == (1, 0, [])
    assert sample.metrics["run_time_s"] >= 0.002


def test_steps_that_all_recompile_have_no_run_time(probe):
    sample = sample_of(probe, PACES, kind="restless")
    assert (sample.status, sample.metrics["recompile_count"]) == ("ok", 5)
    assert "run_time_s" not in sample.metrics
    assert sample.message == "Run time not measured: every later step compiled something"


def test_a_workload_with_no_more_steps_to_give_is_timed_on_those_it_has(probe):
    sample = sample_of(probe, PACES, kind="finite")
    assert (sample.status, sample.message) == ("ok", None)
    assert sample.metrics["run_time_s"] >= 0.002
