"""NVML is replaced here, so these say nothing of a real driver."""

import pynvml
import pytest

from tracker.document import Sample
from tracker.worker import idle
from tracker.worker.settings import WorkerSettings


@pytest.fixture
def gpus(monkeypatch):
    """The processes on each GPU, by its index or UUID."""
    processes = {}
    for name in ("nvmlInit", "nvmlShutdown"):
        monkeypatch.setattr(pynvml, name, lambda: None)
    for name in ("nvmlDeviceGetHandleByIndex", "nvmlDeviceGetHandleByUUID"):
        monkeypatch.setattr(pynvml, name, lambda gpu: gpu)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetComputeRunningProcesses", lambda gpu: processes.get(gpu, []))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return processes


def take_sample(watch, meanwhile=lambda: None):
    said, sample = [], Sample(metrics={}, load=0.0)
    watch.wait("cuda", said.append, "Measuring")
    meanwhile()
    watch.mark(sample, "cuda")
    return len(said) - 1, sample.under_load


def test_only_the_measured_gpu_counts(gpus, monkeypatch):
    gpus[3] = gpus["GPU-ab"] = ["training"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3,GPU-ab")
    assert list(map(idle.gpu_is_used, ["cpu", "cuda", "cuda:1", "cuda:2"])) == [False, False, True, True]


def test_it_waits_until_the_gpu_is_free(gpus):
    gpus[0] = ["one", "two"]
    watch = idle.IdleWatch(WorkerSettings(max_load=1e6), lambda _: gpus[0] and gpus[0].pop())
    assert take_sample(watch) == (2, False)


def test_its_patience_is_bounded_for_the_whole_job(gpus):
    gpus[0], slept = ["training"], []
    watch = idle.IdleWatch(WorkerSettings(max_load=1e6, wait_for_idle=10), slept.append)
    assert [take_sample(watch), take_sample(watch)] == [(5, True), (0, True)]
    assert sum(slept) <= 10


def test_a_process_that_came_during_the_sample_marks_it_and_our_own_does_not(gpus, monkeypatch):
    watch = idle.IdleWatch(WorkerSettings(max_load=1e6), lambda _: gpus.clear())
    assert take_sample(watch, lambda: gpus.update({0: ["the sample, ending"]})) == (0, False)
    monkeypatch.setattr(idle, "_LINGER_S", 0)
    assert take_sample(watch, lambda: gpus.update({0: ["training"]})) == (0, True)
