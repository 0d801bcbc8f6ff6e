"""The probe's modules on their own, each in a new interpreter."""

import os
import subprocess
import sys
import textwrap

import pytest

from tests.measure.helpers import write
from tracker.measure.events import read_events
from tracker.measure.parent import BOOT


def run(source, cwd, **variables):
    script = f"import runpy, sys\nload = runpy.run_path({BOOT!r})['load']\n{textwrap.dedent(source)}"
    env = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(cwd / "cache")} | variables
    done = subprocess.run(
        [sys.executable, "-P", "-c", script], cwd=cwd, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_capture_imports_no_torch_and_hooks_it_when_the_script_does(tmp_path):
    source = """
        load("capture").install(load("events").event_writer("."))
        print("torch" in sys.modules)
        import torch
        torch.compile(lambda x: x + 1, backend="eager")(torch.ones(1))
    """
    assert run(source, tmp_path) == ["False"]
    [[event]] = map(read_events, tmp_path.glob("*.jsonl"))
    assert event["record"]["graph_op_count"] == 1


def test_the_worker_pool_answers_before_a_sample_begins(tmp_path):
    source = """
        warmup = load("warmup")
        warmup.restore_compile_threads("2")
        warmup.start_workers()
        from torch._inductor.async_compile import AsyncCompile
        print(AsyncCompile.use_process_pool())
    """
    assert run(source, tmp_path, TORCHINDUCTOR_COMPILE_THREADS="1") == ["True"]


def test_cpu_time_includes_a_worker_that_is_still_running(tmp_path):
    source = """
        import subprocess
        spin = "import time\\nwhile time.process_time() < 0.5: pass\\nprint(flush=True); input()"
        before = load("resources").cpu_seconds()
        worker = subprocess.Popen([sys.executable, "-c", spin], stdin=-1, stdout=-1)
        worker.stdout.readline()
        print(load("resources").cpu_seconds() - before)
        worker.communicate(b"\\n")
    """
    assert float(run(source, tmp_path)[0]) > 0.45


def test_timing_a_kernel_is_not_counted(tmp_path):
    source = """
        from torch._inductor.runtime.benchmarking import benchmarker
        def calls(milliseconds):
            step = lambda: benchmarker.benchmark_cpu(lambda: abs(1), warmup=1, rep=milliseconds)
            return sum(calls for _, calls in load("counting").count_calls(step))
        print(calls(50) < 100)
    """
    assert run(source, tmp_path, TMPDIR=str(tmp_path), TRITON_CACHE_DIR=str(tmp_path)) == ["True"]


@pytest.mark.parametrize("install", ["path", "finder"])
def test_imports_of_an_editable_install_go_to_the_other_tree(tmp_path, install):
    for tree in ("head", "base"):
        write(tmp_path / tree / "src/project/__init__.py", "")
        write(tmp_path / tree / "src/project/model.py", f"TREE = {tree!r}")
    write(tmp_path / "head/src/added.py", "")
    source = f"""
        from importlib.machinery import PathFinder
        class Editable:
            find_spec = staticmethod(lambda name, *_: PathFinder.find_spec(name, ["{tmp_path}/head/src"]))
        sys.meta_path.append(Editable) if {install == "finder"} else sys.path.append("{tmp_path}/head/src")
        load("redirect").redirect_imports("head", "base")
        import project.model
        print(project.model.TREE)
        try:
            import added
        except ModuleNotFoundError:
            print("missing")
    """
    assert run(source, tmp_path) == ["base", "missing"]


def test_the_warm_up_takes_the_same_random_path_every_time(tmp_path):
    source = """
        import sympy.core.random
        load("warmup").warm_up("cpu", False)
        print(sympy.core.random._assumptions_rng.random())
    """
    assert run(source, tmp_path) == run(source, tmp_path)
