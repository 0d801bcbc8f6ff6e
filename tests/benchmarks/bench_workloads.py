"""Runs every built-in workload's default sweep, and says whether each is ok and how long it took.

`main("--samples=1", "--no-count")` takes a quick look.
"""

import subprocess
import sys
import tempfile
import time

from tests.benchmarks.figures import report
from tracker.display import case_label
from tracker.document import parse_run
from tracker.measure.workloads import built_in_workloads


def measure(workload, *options):
    """The whole command's seconds, and its run."""
    command = [
        sys.executable,
        "-m",
        "tracker",
        "run",
        workload,
        *options,
        "--json",
        "--db=sqlite:///bench.db",
    ]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True)
    assert done.returncode in (0, 1), done.stderr.decode()
    return time.perf_counter() - start, parse_run(done.stdout)


def main(*options):
    for workload in built_in_workloads():
        seconds, run = measure(workload, *options)
        # A sample that is ok has a message only if it was not timed or not checked.
        faults = {result.key: s for result in run.results for s in result.samples if s.message}
        report(f"{workload}: {len(run.results)} cases, whole command", seconds, "s")
        report(f"{workload}: cases that are not ok, timed and checked", len(faults), at_most=0)
        for case, sample in faults.items():
            print(f"    {case_label(case)}: {sample.status}: {sample.message}")
