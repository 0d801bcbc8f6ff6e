"""The variables, the machine and the toolchain that a sample finds."""

import os
import socket
import subprocess
import sys

from tests.measure.helpers import write
from tracker.measure.environment import activation, process_environment, recorded_settings
from tracker.measure.machine import LoadMeter, describe_machine
from tracker.measure.toolchain import Toolchain, toolchains_folder

HEADER = "tmp/torchinductor_me/precompiled_headers/a.h.gch"


def test_cache_settings_and_our_secrets_stay_out(monkeypatch, tmp_path):
    dropped = ["TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE", "TORCHINDUCTOR_REDIS_HOST", "TRITON_CACHE_MANAGER"]
    dropped += ["TORCH_COMPILE_JOB_ID", "TORCH_CACHING_PRECOMPILE", "CTRACK_TOKEN", "CTRACK_DB"]
    kept = ["TORCHDYNAMO_CACHE_SIZE_LIMIT", "TORCHINDUCTOR_MAX_AUTOTUNE", "HF_TOKEN"]
    for name in (*dropped, *kept, "TRITON_CACHE_DIR"):
        monkeypatch.setenv(name, "1")
    variables = process_environment(tmp_path)
    assert set(variables) & {*dropped, *kept} == set(kept)
    assert variables["TRITON_CACHE_DIR"].startswith(str(tmp_path))
    assert process_environment(None)["TRITON_CACHE_DIR"] == "1"
    assert "CTRACK_TOKEN" not in process_environment(None)


def test_only_known_settings_are_recorded():
    variables = {
        "TORCHINDUCTOR_MAX_AUTOTUNE": "1",
        "TORCHINDUCTOR_API_KEY": "x",
        "HF_TOKEN": "x",
        "CXX": "g++",
    }
    assert recorded_settings(variables) == {"CXX": "g++", "TORCHINDUCTOR_MAX_AUTOTUNE": "1"}


def test_a_conda_environment_is_activated(tmp_path):
    python = write(tmp_path / "bin/python", "")
    assert activation(python) == {}
    (tmp_path / "conda-meta").mkdir()
    assert activation(python)["CONDA_PREFIX"] == str(tmp_path)


def test_a_machine_is_named_by_its_hardware(monkeypatch):
    monkeypatch.setattr(
        "tracker.measure.machine._cpu_model", lambda: "Intel(R) Xeon(R) Gold 6248 CPU @ 2.50GHz"
    )
    machine = describe_machine(gpu="NVIDIA H100 80GB HBM3")
    assert machine.name == f"intel-xeon-gold-6248-{machine.cores}c-h100-80gb-hbm3"
    assert socket.gethostname() not in machine.model_dump().values()


def test_load_counts_other_processes_but_not_the_measured_one():
    meter = LoadMeter()
    subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 0.3: pass"], check=True)
    assert meter.read() > 0
    assert meter.read(measured_cpu_s=1e6) == 0


def test_only_whole_headers_reach_a_later_command(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    toolchain = Toolchain(tmp_path / "first", "torch A")
    write(tmp_path / "first" / HEADER, "half")
    toolchain.drop_new()
    assert not toolchain.keep_new()
    write(tmp_path / "first" / HEADER, "whole")
    assert toolchain.keep_new()
    Toolchain(tmp_path / "second", "torch A")
    Toolchain(tmp_path / "third", "torch B")
    assert (tmp_path / "second" / HEADER).read_text() == "whole"
    assert not (tmp_path / "third" / HEADER).exists()


def test_old_toolchains_are_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for day in range(9):
        (old := toolchains_folder() / f"old-{day}").mkdir(parents=True)
        os.utime(old, (day, day))
    Toolchain(tmp_path / "new", "torch A")
    assert sorted(path.name for path in toolchains_folder().glob("old-*")) == ["old-6", "old-7", "old-8"]
