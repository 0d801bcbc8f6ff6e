"""Runs commands as a user does, and tells what they cost."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.processes import CTRACK
from tracker.document import parse_run

ONE_CORE = ("taskset", "-c", str(max(os.sched_getaffinity(0))))

# A child's peak memory starts at its parent's, so a small parent stands between.
_METER = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


def ctrack(*arguments, cwd=None, env=None):
    """Its seconds, and its standard output. A regression or a failed sample is an answer like any other."""
    began = time.perf_counter()
    done = subprocess.run([CTRACK, *map(str, arguments)], cwd=cwd, env=env, capture_output=True)
    assert done.returncode in (0, 1), done.stderr.decode()[-2000:]
    return time.perf_counter() - began, done.stdout


def measure(workload, *options, cwd=None):
    """The seconds of `ctrack run`, and its run."""
    with tempfile.TemporaryDirectory() as folder:
        db = f"sqlite:///{folder}/ctrack.db"
        seconds, printed = ctrack("run", workload, *options, "--json", "--db", db, cwd=cwd or folder)
    return seconds, parse_run(printed)


def cost(*command, env=None):
    """CPU seconds on one core, and peak memory in MiB."""
    meter = [*ONE_CORE, sys.executable, "-S", "-c", _METER, *map(str, command)]
    done = subprocess.run(meter, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return tuple(map(float, done.stdout.split()))


def peak_mib(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024
