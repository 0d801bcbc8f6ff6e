import json
import os
import signal
import subprocess
import sys

import pytest

from tests.processes import CTRACK, python_with_torch
from tracker.backend import open_backend
from tracker.document import parse_run

SECRET = "hunter2-key"
COMPILE = """
import torch

def compile_some(count, backend="eager"):
    step = torch.compile(lambda x: x.sin() + 1, backend=backend, dynamic=False)
    for size in range(count):
        step(torch.ones(size + 2))
"""
FAMILY = """
import os, subprocess, sys
from shared import compile_some, torch

def in_a_fork(count):
    if os.fork() == 0:
        compile_some(count)
        os._exit(0)
    os.wait()

assert "torch._dynamo" not in sys.modules
import torch._dynamo
in_a_fork(1)
subprocess.run([sys.executable, "-c", "from shared import *; compile_some(2)"], check=True)
compile_some(3)
torch._dynamo.reset()
in_a_fork(4)
"""


def record(ctrack, folder, *arguments, **options):
    done = ctrack("record", "--output", "run.json", *arguments, **options)
    return parse_run((folder / "run.json").read_bytes()), done


def counts(result):
    return [sample.metrics["compile_count"] for sample in result.samples]


def test_children_and_forks_give_a_sample_each(ctrack, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "shared.py").write_text(COMPILE)
    (project / "train.py").write_text(FAMILY)
    git = ["git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-qb", "tuning"], ["add", "."], ["commit", "-qm", "Train"]):
        subprocess.run([*git, *arguments], check=True)

    command = [sys.executable, "-m", "train", "--key", SECRET]
    run, done = record(ctrack, tmp_path, "--", *command, env={"PYTHONPATH": str(project), "API_KEY": SECRET})

    fresh, forked_after_compiling = run.results
    assert (counts(fresh), fresh.key) == ([1, 2, 3], ("train", "{}", "cpu", "eager", "default", "fresh"))
    assert (counts(forked_after_compiling), forked_after_compiling.cache) == ([4], "unknown")
    assert {finding.file for finding in fresh.samples[2].recompiles} == {"shared.py"}
    assert (run.track, run.commit.subject, run.commit.dirty) == ("tuning", "Train", False)
    assert run.environment.python == sys.version.split()[0]
    assert SECRET not in run.to_json().decode() + done.stderr
    assert "ctrack" not in done.stderr.replace(done.stderr.splitlines()[-1], "")
    assert "probe" not in done.stderr
    with open_backend(f"sqlite:///{tmp_path}/ctrack.db") as backend:
        assert backend.get_run(run.id).results == run.results


def test_torchrun_gives_a_sample_a_rank(ctrack, tmp_path):
    (tmp_path / "train.py").write_text(COMPILE + "import os; compile_some(2 - int(os.environ['RANK']))")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    run, _ = record(ctrack, tmp_path, "--", *launcher, *rendezvous, "train.py")
    (result,) = run.results
    assert (result.workload, result.cache, counts(result)) == ("train", "fresh", [2, 1])


def test_caches_begin_empty_and_a_process_that_found_them_full_is_warm(ctrack, tmp_path):
    again = "import subprocess, sys; sys.argv[1:] or subprocess.run([sys.executable, __file__, 'again'])"
    (tmp_path / "train.py").write_text(f"{COMPILE}compile_some(1, 'inductor')\n{again}")
    (own := tmp_path / "own").mkdir()
    variables = {"TORCHINDUCTOR_CACHE_DIR": str(own / "cache"), "TMPDIR": str(own)}
    variables["ATEN_CPU_CAPABILITY"] = "default"
    run, _ = record(ctrack, tmp_path, "--", sys.executable, "train.py", env=variables)
    hits = [(result.backend, result.cache, result.values("cache_hit_count")) for result in run.results]
    assert hits == [("inductor", "fresh", [0]), ("inductor", "warm", [1])]
    assert list(own.iterdir()) == []


@pytest.mark.parametrize(
    "version",
    [None, *(pytest.param(old, marks=pytest.mark.other_torch) for old in ("2.1.2", "2.4.1", "2.14.1"))],
)
def test_a_crash_keeps_the_finished_compiles(ctrack, tmp_path, version):
    python = python_with_torch(version) if version else sys.executable
    (tmp_path / "train.py").write_text(COMPILE + "import sys; compile_some(2); raise KeyError(sys.argv[1])")
    run, done = record(
        ctrack, tmp_path, "--keep-caches", "--workload", "job", python, "train.py", SECRET, status=1
    )
    (result,) = run.results
    assert (result.key, counts(result)) == (("job", "{}", "cpu", "eager", "default", "unknown"), [2])
    assert result.samples[0].message == "the process raised KeyError; the command exited with status 1"
    assert run.environment.torch.startswith(version or "2.")
    assert f"KeyError: '{SECRET}'" in done.stderr
    assert SECRET not in run.to_json().decode()


def interrupted(tmp_path, script, send, number):
    command = [CTRACK, "record", "--", sys.executable, "-c", script]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test run in the background ignores SIGINT, and its children would too.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "start_new_session": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes, **heed) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, number)
        return *process.communicate(timeout=120), process.returncode


def test_ctrl_c_keeps_the_finished_compiles_even_if_they_cannot_be_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("CTRACK_DB", "sqlite:////proc/none/ctrack.db")
    script = COMPILE + "import time; compile_some(2); print('ready', flush=True); time.sleep(100)"
    _, errors, status = interrupted(tmp_path, script, os.killpg, signal.SIGINT)
    (saved,) = tmp_path.glob("ctrack-run-*.json")
    (result,) = parse_run(saved.read_bytes()).results
    assert (status, counts(result), result.status) == (130, [2], "error")
    assert "interrupted by SIGINT" in result.samples[0].message
    assert f"ctrack import {saved}" in errors


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_script_gets_a_signal_once(tmp_path, send, number):
    script = f"""
import signal, time
heard = []
signal.signal({int(number)}, lambda *_: heard.append(1))
print("ready", flush=True)
while not heard:
    time.sleep(0.01)
time.sleep(0.7)
print(len(heard))
"""
    output, _, status = interrupted(tmp_path, script, send, number)
    assert (output, status) == ("1\n", 0)


def test_a_script_without_torch_runs_as_it_would_without_us(ctrack, tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "sitecustomize.py").write_text("MINE = True")
    (tmp_path / "json.py").write_text("def dumps(value): return repr(value).replace(chr(39), chr(34))")
    (tmp_path / "job.py").write_text("""
import json, os, sitecustomize, sys, tempfile
seen = [sys.path, sys.argv, input(), sitecustomize.MINE + 0, json.__file__, tempfile.gettempdir()]
print(json.dumps(seen + [name for name in sys.modules if name.startswith("torch")]))
print("warning", os.environ.get("CTRACK_TOKEN"), file=sys.stderr)
sys.exit(7)
""")
    command, variables = [sys.executable, "job.py", "--help", "a b"], {"PYTHONPATH": str(own)}
    given = {"cwd": tmp_path, "input": "typed\n"}
    alone = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, **given)
    done = ctrack("record", *command, env=variables | {"CTRACK_TOKEN": SECRET}, status=7, **given)
    assert json.loads(done.stdout) == json.loads(alone.stdout)
    assert done.stderr.startswith("warning None\nctrack: no compile was recorded")
    assert not (tmp_path / "ctrack.db").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--commit-time", "soon"], "commit-time"),
        (["--workload", ""], "workload"),
        (["--output", "missing/run.json"], "--output"),
        (["--db", "sqlite://", "--server", "http://127.0.0.1:1"], "not both"),
        (["--", "./missing"], "cannot run './missing'"),
    ],
)
def test_bad_usage_is_refused_before_the_command_runs(ctrack, tmp_path, options, cause):
    assert cause in ctrack("record", *options, "--", "touch", "ran", status=2).stderr
    assert not (tmp_path / "ran").exists()
