"""How fast a sweep is, and whether its numbers are those that a new process would give.

`main(samples)` takes fewer samples for a quick look; the targets are for 20.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.commands import measure
from tests.benchmarks.figures import report
from tracker.measure.workloads import find_workload

CASE = ("-p", "T=16", "-p", "layers=1", "--device", "cpu")
ORDERS = {"CPU": "before-fork", "CUDA's order": "after-fork"}
# The script that people write, which owes nothing to the tracker but the workload.
SCRIPT = """
import runpy, sys, torch, torch._dynamo.utils as utils
if sys.argv[2] == "warmed":
    torch.compile(lambda x, layer: layer(x).sigmoid().mean())(torch.ones(5, 7), torch.nn.Linear(7, 3))
    utils.clear_compilation_metrics()
sys.path.insert(0, sys.argv[1])
import unrolled_rnn
unrolled_rnn.build("cpu", T=int(sys.argv[3]), layers=1)()
print(sum(record.entire_frame_compile_time_s for record in utils.get_compilation_metrics()))
"""


def ctrack_run(folder, workload, *options):
    """The whole command's seconds, and the case's samples."""
    seconds, run = measure(workload, *CASE, *options, cwd=folder)
    return seconds, run.results[0].samples


def new_process(folder, state, T=16):
    """Its seconds and its compile time, with a new cache directory and the precompiled headers in place."""
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache, "TMPDIR": str(folder)}
        start = time.perf_counter()
        printed = subprocess.check_output([sys.executable, "-c", SCRIPT, folder, state, str(T)], env=env)
        return time.perf_counter() - start, float(printed)


def references(folder, samples):
    """The seconds of half as many new processes, and the compile times of a few that were warmed up."""
    usual = [new_process(folder, "new")[0] for _ in range((samples + 1) // 2)]
    return usual, [new_process(folder, "warmed")[1] for _ in range(3)]


def python_calls(folder, workload):
    return ctrack_run(folder, workload, "--samples", "1")[1][-1].metrics["python_calls"]


def percent_apart(value, reference):
    return abs(value / reference - 1) * 100


def main(samples=20):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (elsewhere := folder / "another" / "checkout").mkdir(parents=True)
        copies = [shutil.copy(find_workload("unrolled_rnn").path, place) for place in (folder, elsewhere)]
        # These also prepare the toolchain, for the tracker and for the script.
        first, second = (python_calls(folder, copies[0]) for _ in range(2))
        new_process(folder, "new")
        report("python_calls between commands", percent_apart(second, first), "%", at_most=0.01)
        moved = python_calls(elsewhere, copies[1])
        report("python_calls from another checkout", percent_apart(moved, first), "%", at_most=0.1)

        after = references(folder, samples)
        for label, order in ORDERS.items():
            options = ("--samples", str(samples), "--no-count", "--warm-up", order)
            seconds, taken = ctrack_run(folder, "unrolled_rnn", *options)
            # Half before the command and half after it, since a machine's speed drifts.
            before, after = after, references(folder, samples)
            usual = statistics.mean(before[0] + after[0]) * samples
            reference = statistics.median(before[1] + after[1])
            report(f"{label}: {samples} new processes, a new cache directory each", usual, "s")
            report(f"{label}: compile time in a new process after a warm-up compile", reference, "s")
            times = [sample.metrics["compile_time_s"] for sample in taken]
            # The targets are for CPU cases; CUDA's order is reported beside them.
            faster, within = (5, 15) if label == "CPU" else (None, None)
            report(f"{label}: {samples} samples, whole command", seconds, "s")
            report(f"{label}: times faster than new processes", usual / seconds, "x", at_least=faster)
            report(f"{label}: cold compile time", cold := statistics.median(times), "s")
            report(
                f"{label}: apart from the new process", percent_apart(cold, reference), "%", at_most=within
            )
            report(
                f"{label}: last sample apart from first",
                percent_apart(times[-1], times[0]),
                "%",
                at_most=within,
            )
