"""What a sample reports, with backends that need no C++ compiler."""

import os
import threading

import pytest

from tests.measure.helpers import FAULTS, QUIRKS, hung_processes, line_of, plan_one, sample_of, write
from tests.processes import alive
from tracker.document import parse_run
from tracker.errors import InputError, TrackerError
from tracker.measure.labels import Labels
from tracker.measure.options import Options
from tracker.measure.parent import ProbeKilledError
from tracker.measure.probe import Probe
from tracker.measure.sweep import case_samples
from tracker.measure.workloads import find_workload

EAGER = Options(device="cpu", backend="eager", samples=2)


@pytest.fixture(scope="module")
def probe():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CTRACK_TOKEN", "a-secret")
        patch.setenv("CTRACK_DB", "sqlite:///a-secret")
        with Probe(options=Options(device="cpu")) as opened:
            yield opened


def test_a_graph_break_counts_once_at_its_line(probe):
    sample = sample_of(probe, QUIRKS, kind="breaks")
    assert sample.metrics["graph_break_count"] == 2
    assert [(found.line, found.function) for found in sample.graph_breaks] == [
        (line_of(QUIRKS, "print("), "printing"),
        (line_of(QUIRKS, "if x.sum()"), "breaks"),
    ]
    assert all(found.file.endswith("quirks.py") and found.file[0] != "/" for found in sample.graph_breaks)


def test_a_break_that_loses_the_whole_frame_counts(probe):
    assert [found.function for found in sample_of(probe, QUIRKS, kind="loop").graph_breaks] == [
        "breaks_in_a_loop"
    ]


def test_a_recompile_at_a_later_step_counts(probe):
    sample = sample_of(probe, QUIRKS, kind="late")
    assert (sample.metrics["recompile_count"], sample.metrics["recompile_limit_count"]) == (1, 0)
    assert "text" in sample.recompiles[0].reason


def test_the_recompile_limit_counts_and_is_no_graph_break(probe):
    sample = sample_of(probe, QUIRKS, kind="limit")
    assert (sample.metrics["recompile_limit_count"], sample.metrics["graph_break_count"]) == (1, 0)
    assert sample.recompiles[-1].reason.startswith("Hit recompile_limit (3)")
    assert sample.recompiles[-1].line == line_of(QUIRKS, "def add_length")


def test_records_are_kept_past_torchs_limit_and_with_its_log_off(probe):
    assert len(sample_of(probe, QUIRKS, kind="many").compiles) == 70


def test_a_step_that_compiles_nothing_has_no_compile_time(probe):
    metrics = sample_of(probe, QUIRKS, kind="eager").metrics
    assert metrics["compile_count"] == 0
    assert not {"compile_time_s", "kernel_count", "graph_op_count"} & set(metrics)


def test_a_failed_compile_is_kept_under_its_backend(probe):
    case = plan_one(probe, QUIRKS, kind="refused")
    result = probe.result(case, [sample := probe.sample(case)])
    assert (result.status, result.backend, sample.metrics["failed_compile_count"]) == ("error", "refusing", 1)
    assert "this backend refuses" in sample.message


@pytest.mark.parametrize(
    ("fault", "status", "message", "stack"),
    [
        ("raise", "error", "ValueError: bad \\udc80 text from https://example.com/x", "in throw"),
        ("segfault", "error", "SIGSEGV", "in string_at"),
        ("sigkill", "oom", "SIGKILL", ""),
        ("allocate", "oom", "allocate memory", "faults.py"),
        ("exit", "error", "exited early with status 0", ""),
        ("sys_exit", "error", "SystemExit", "faults.py"),
        ("skip", "skipped", "this torch lacks it", ""),
        ("shout", "ok", "", ""),
    ],
)
def test_a_fault_is_a_sample_that_keeps_its_compiles(probe, fault, status, message, stack):
    case = plan_one(probe, FAULTS, fault=fault)
    run = Labels("main").run(probe.machine(), probe.environment(), [probe.result(case, [probe.sample(case)])])
    [sample] = parse_run(run.to_json()).results[0].samples
    assert (sample.status, len(sample.compiles)) == (status, 1)
    assert message in (sample.message or "")
    assert stack in (sample.stack or "")
    assert b"secret" not in run.to_json()


def test_a_workload_sees_its_project_and_nothing_of_ours(probe, tmp_path):
    write(tmp_path / "project/__init__.py", "")
    write(tmp_path / "project/events.py", "SIZE = 3")
    source = f"""
        import importlib.util, os, torch
        import events
        from .events import SIZE
        PARAMS = {{"dtype": [torch.float64], "shape": [(2, 3)]}}
        def build(device, dtype, shape, scale=1.0):
            assert (events.SIZE, SIZE, dtype, shape, device) == (3, 3, torch.float64, (2, 3), "cpu")
            assert importlib.util.find_spec("capture") is None
            assert "a-secret" not in str(os.environ) + open("/proc/self/environ").read()
            assert torch._inductor.config.compile_threads == {min(32, len(os.sched_getaffinity(0)))}
            return lambda: None
    """
    case = plan_one(probe, write(tmp_path / "project/model.py", source))
    assert (case.params, case.defaults) == ({"dtype": "torch.float64", "shape": [2, 3]}, {"scale": 1.0})
    sample = probe.sample(case)
    assert sample.status == "ok", sample.stack


def test_the_label_is_the_backend_that_ran_or_that_would_have(probe, tmp_path):
    source = """
        import torch
        unused = torch.compile(torch.sin)
        def build(device, fails):
            assert not fails
            compiled = torch.compile(lambda x: x + 1, backend="aot_eager")
            return lambda: compiled(torch.ones(1))
    """
    for fails, text in [(False, source), (True, source.replace("unused =", "#"))]:
        case = plan_one(probe, write(tmp_path / "two.py", text), fails=fails)
        result = probe.result(case, [probe.sample(case)])
        assert (result.backend, result.status) == ("aot_eager", "error" if fails else "ok")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "needs a function build"),
        ("import no_such_module", "No module named 'no_such_module'"),
        ("def build(:", "SyntaxError"),
        ("def build(depth, device): pass", "first argument"),
        ("PARAMS = [1]\ndef build(device): pass", "PARAMS must be a grid"),
        ("PARAMS = {'f': [object()]}\ndef build(device, f): pass", "no lasting name"),
        ("STEPS = 0\ndef build(device): pass", "STEPS must be"),
        ("NAME = 5\ndef build(device): pass", "workload"),
    ],
)
def test_a_file_that_is_no_workload_is_refused(probe, tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        probe.plan([find_workload(write(tmp_path / "bad.py", source))])


def test_backend_and_mode_reach_modules_and_decorators_but_not_torchs_own_compiles(tmp_path):
    source = """
        import torch
        seen = []
        @torch._dynamo.register_backend
        def spy(graph, inputs, mode=None):
            seen.append(mode)
            return graph.forward
        @torch.compile(backend="no such backend", options={"trace.enabled": False})
        def decorated(x):
            return x + 1
        class Double(torch.nn.Module):
            def forward(self, x):
                return x * 2
        def build(device):
            module = Double()
            module.compile()
            def step():
                x = module(decorated(torch.ones(2)))
                torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))
                assert seen == ["max-autotune"] * 2, seen
            return step
    """
    with Probe(options=Options(device="cpu", backend="spy", mode="max-autotune")) as probe:
        case = plan_one(probe, write(tmp_path / "library.py", source))
        result = probe.result(case, [probe.sample(case)])
        with pytest.raises(InputError, match=r"no backend 'spy'.*inductor"):
            plan_one(probe, QUIRKS)
    assert (result.status, result.backend, result.mode) == ("ok", "spy", "max-autotune"), result.samples[
        0
    ].stack


def test_a_timeout_has_its_stack_is_not_repeated_and_leaves_no_process(tmp_path):
    with Probe(options=Options(device="cpu", backend="eager", timeout=6), cwd=tmp_path) as probe:
        [sample] = case_samples(probe, plan_one(probe, FAULTS, fault="hang"))
        assert (sample.status, len(sample.compiles)) == ("timeout", 1)
        assert "in hang_here" in sample.stack
        stray = (tmp_path / "pids").read_text().split()[1]
        assert not os.path.exists(f"/proc/{stray}/cwd")  # noqa: PTH110
        assert sample_of(probe, FAULTS).status == "ok"


def test_another_thread_can_kill_a_probe(tmp_path):
    hung = []
    with Probe(options=EAGER, cwd=tmp_path) as probe:
        killer = threading.Thread(target=lambda: (hung.extend(hung_processes(tmp_path)), probe.kill()))
        killer.start()
        with pytest.raises(ProbeKilledError):
            sample_of(probe, FAULTS, fault="hang")
        killer.join()
        assert not any(map(alive, hung))


def test_a_parent_that_cannot_fork_has_a_new_process_warm_up(tmp_path, monkeypatch):
    thread = "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"
    write(tmp_path / "site/sitecustomize.py", thread)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    source = """
        import sys, threading
        def build(device):
            assert threading.active_count() > 1, "a fork would have lost the thread"
            assert "torch._functorch.partitioners" in sys.modules
            return lambda: None
    """
    with Probe(options=EAGER) as probe:
        sample = sample_of(probe, write(tmp_path / "threads.py", source))
    assert sample.status == "ok", sample.stack


def test_variables_that_a_file_sets_before_importing_torch_take_effect(tmp_path):
    source = """
        import os
        os.environ["TORCHDYNAMO_VERBOSE"] = "1"
        import torch._dynamo
        def build(device):
            assert torch._dynamo.config.verbose
            return lambda: None
    """
    with Probe(options=EAGER) as probe:
        sample = sample_of(probe, write(tmp_path / "exports.py", source))
    assert (sample.status, "first_call_s" in sample.metrics) == ("ok", True), sample.stack


def test_cuda_without_a_gpu_is_an_error(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with (
        pytest.raises(TrackerError, match="--device cuda: there is no such GPU"),
        Probe(None, Options("cuda")),
    ):
        pass
