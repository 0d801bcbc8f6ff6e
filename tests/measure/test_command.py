"""ctrack run, workloads and doctor, as a user calls them."""

import json
import os
import signal
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.measure.helpers import FAULTS, QUIRKS, hung_processes
from tests.processes import CTRACK, alive, wait_until
from tests.working import stored_runs
from tracker.cli.running import environment_names
from tracker.document import parse_run
from tracker.measure.lock import machine_lock

QUICK = ("--device", "cpu", "--backend", "eager", "--samples", "1", "--no-count")


def start(tmp_path, *arguments):
    (temporary := tmp_path / "tmp").mkdir()
    command = [CTRACK, "run", *arguments, *QUICK]
    env = os.environ | {"TMPDIR": str(temporary)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=tmp_path, env=env, text=True, **pipes)


def test_a_run_is_stored_as_it_is_printed(ctrack, tmp_path):
    settings = {
        "TORCHINDUCTOR_FREEZING": "0",
        "TORCHINDUCTOR_REDIS_URL": "redis://:hunter2@cache",
        "KEY": "hunter2",
    }
    arguments = ("-p", "T=1,2", "-p", "layers=1", "-p", "batch=8", "--backend", "eager", "--samples", "2")
    done = ctrack("run", "unrolled_rnn", *arguments, "--track", "nightly", "--json", env=settings)
    run = parse_run(done.stdout)
    assert [run.results] == [stored.results for stored in stored_runs(f"sqlite:///{tmp_path}/ctrack.db")]
    assert [(result.params, result.values("graph_op_count")) for result in run.results] == [
        ({"T": 1, "layers": 1}, [7, 7]),
        ({"T": 2, "layers": 1}, [13, 13]),
    ]
    first = run.results[0]
    assert [sample.counted for sample in first.samples] == [False, False, True]
    assert (first.defaults, first.backend) == ({"batch": 8, "dim": 64, "backward": False}, "eager")
    assert (run.track, run.commit, len(first.source_hash)) == ("nightly", None, 64)
    assert run.environment.settings["TORCHINDUCTOR_FREEZING"] == "0"
    assert "hunter2" not in done.stdout
    assert f" on {first.device} (" in done.stderr
    assert "s left" in done.stderr
    assert (
        "ordered by time"
        in ctrack("run", QUIRKS, "--track", "nightly", "--order", "version", status=2).stderr
    )


def test_the_sweep_goes_on_past_a_failure_and_the_table_says_what_happened(ctrack):
    done = ctrack("run", FAULTS, QUIRKS, "-p", "fault=segfault", "-p", "kind=eager,limit", *QUICK, status=1)
    assert "faults fault=segfault (eager): error: killed by SIGSEGV" in done.stdout
    assert "quirks kind=eager (eager): nothing was compiled" in done.stdout
    assert "quirks kind=limit (eager): hit the recompile limit" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["unroled_rnn"], "unrolled_rnn"),
        (["unrolled_rnn", "-p", "t=4"], "unrolled_rnn has: T, layers, batch, dim, backward"),
        (["unrolled_rnn", "-p", "T"], "NAME=VALUE"),
        (["unrolled_rnn", "--device", "gpu"], "auto, cpu, cuda"),
        (["unrolled_rnn", "--samples", "0"], "--samples"),
        (["unrolled_rnn", "--mode", "fast"], "reduce-overhead"),
        (["unrolled_rnn", "--python", "no/python"], "no such interpreter"),
        (["unrolled_rnn", "--commit", "abc", "--commit-time", "yesterday"], "--commit-time"),
    ],
)
def test_a_mistake_is_refused_before_any_compile(ctrack, tmp_path, arguments, message):
    done = ctrack("run", *arguments, status=2)
    assert message in done.stderr
    assert "Measuring" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_database_that_cannot_be_opened_is_noticed_first(ctrack, tmp_path):
    (tmp_path / "ctrack.db").write_text("not a database" * 100)
    done = ctrack("run", QUIRKS, *QUICK, status=None)
    assert done.returncode in (2, 3)
    assert "Measuring" not in done.stderr


def test_an_interpreter_without_torch_is_named(ctrack, tmp_path):
    venv.create(tmp_path / "bare")
    assert "No module named 'torch'" in ctrack("run", "unrolled_rnn", "--python", "bare", status=3).stderr
    assert "failed  torch" in ctrack("doctor", "--python", "bare", status=3).stdout


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_command_that_is_stopped(tmp_path, stop):
    with start(tmp_path, FAULTS, "-p", "fault=none,hang") as command:
        hung = hung_processes(tmp_path)
        command.send_signal(stop)
        command.communicate()
    assert not any(map(alive, hung))
    assert not list((tmp_path / "tmp").iterdir())
    if stop != signal.SIGKILL:
        [run] = stored_runs(f"sqlite:///{tmp_path}/ctrack.db")
        assert (command.returncode, [result.params for result in run.results]) == (130, [{"fault": "none"}])


def test_a_measurement_waits_for_another(tmp_path):
    with machine_lock(), machine_lock():
        command = start(tmp_path, QUIRKS, "--json")
        assert "Waiting for another measurement" in command.stderr.readline()
        wait_until(lambda: f" {command.pid} " in Path("/proc/locks").read_text())
        assert not list((tmp_path / "tmp").iterdir())
    with command:
        assert json.loads(command.communicate()[0])["results"][0]["samples"][0]["status"] == "ok"


def test_workloads_are_listed_with_their_params(ctrack):
    listing = ctrack("workloads").stdout
    assert "T=16,64,256 layers=1,2,3" in listing
    assert "batch=8 dim=64 backward=false" in listing


def test_doctor_compiles_and_names_a_missing_compiler(ctrack):
    assert "ok      Compile" in ctrack("doctor", "--device", "cpu").stdout
    report = ctrack("doctor", "--device", "cpu", env={"CXX": "no-such-compiler"}, status=3).stdout
    assert "failed  C++ compiler" in report
    assert "failed  Compile" in report


def test_doctor_names_missing_python_headers(ctrack, tmp_path):
    headers = sysconfig.get_path("include")
    (compiler := tmp_path / "g++").write_text(
        f'#!/bin/bash\nexec g++ "${{@/{headers.replace("/", "?")}//}}"\n'
    )
    compiler.chmod(0o755)
    report = ctrack("doctor", "--device", "cpu", env={"CXX": str(compiler)}, status=3).stdout
    assert "Python.h is missing: install Python's headers" in report


def test_two_builds_of_one_torch_get_two_names():
    assert environment_names(["2.4.1", "2.6.0", "2.4.1"]) == ["2.4.1", "2.6.0", "2.4.1 (2)"]
