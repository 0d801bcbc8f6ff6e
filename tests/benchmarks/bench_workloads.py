"""Runs every built-in workload's default sweep, and says whether each is ok and how long it took.

`main("--samples=1", "--no-count")` takes a quick look.
"""

from tests.benchmarks.commands import measure
from tests.benchmarks.figures import report
from tracker.display import case_label
from tracker.measure.workloads import built_in_workloads


def main(*options):
    for workload in built_in_workloads():
        seconds, run = measure(workload, *options)
        # A sample that is ok has a message only if it was not timed or not checked.
        faults = {result.key: s for result in run.results for s in result.samples if s.message}
        report(f"{workload}: {len(run.results)} cases, whole command", seconds, "s")
        report(f"{workload}: cases that are not ok, timed and checked", len(faults), at_most=0)
        for case, sample in faults.items():
            print(f"    {case_label(case)}: {sample.status}: {sample.message}")
