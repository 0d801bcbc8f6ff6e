"""The commands that measure, on a small and a large workload, beside the usual script."""

import json
import statistics
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

from tests.benchmarks.bench_sweep import new_process
from tests.benchmarks.commands import ctrack
from tests.benchmarks.databases import each_database
from tests.benchmarks.figures import report
from tests.projects import Project
from tests.serving import serving
from tests.working import NEVER_SOON, Box, joining
from tracker.measure.workloads import find_workload
from tracker.worker.location import locate_queue
from tracker.worker.queue import JobQueue
from tracker.worker_listings import JobRequest, JobSpec

SIZES = (4, 64)
SAMPLES = 3
COMMITS = 16
RNN = find_workload("unrolled_rnn").path.read_text()
# Both sides run the head's workload, so what a commit changes lies beside it.
GATED = """
import unrolled_rnn
from size import MORE


def build(device, T):
    return unrolled_rnn.build(device, T=round(T * MORE), layers=1)
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        files = {
            "unrolled_rnn.py": RNN,
            "gated.py": GATED,
            "size.py": "MORE = 1\n",
            ".gitignore": "*\n!*.py\n",
        }
        good = project.commit(files)
        commits = [project.commit({"size.py": f"MORE = {1.5 if n > 9 else 1}\n"}) for n in range(COMMITS)]
        new_process(project.root, "new")  # prepares its toolchain, as doctor does ours
        report("doctor", ctrack("doctor", cwd=folder)[0], "s")
        for T in SIZES:
            script = statistics.median(new_process(project.root, "new", T)[0] for _ in range(SAMPLES))
            report(f"T={T}: the usual script, for each sample", script, "s")
            sweeps(project.root, T, script)
            gates(project, T, script, good, commits)
    jobs()


def beside_script(name, seconds, samples, script):
    report(f"{name}, with {samples} timed samples", seconds, "s")
    report(f"{name}: times as fast as the script for those", samples * script / seconds, "x")


def sweeps(folder, T, script):
    """With the defaults, so they also count calls, time later steps and check against eager."""
    run = ctrack(
        "run", "unrolled_rnn", "-p", f"T={T}", "-p", "layers=1", "--db=sqlite:///run.db", cwd=folder
    )[0]
    beside_script(f"T={T}: run", run, SAMPLES, script)
    schedule = f"""
        [[schedules]]
        name = "rnn"
        cron = "{NEVER_SOON}"
        workloads = ["unrolled_rnn"]
        params = {{ T = {T}, layers = 1 }}
    """
    for kind, new_database in each_database():
        box = Box(
            folder / f"{kind}-{T}", schedule, options=["--db", new_database(), "--queue", new_database()]
        )
        began = time.perf_counter()
        box.once()
        report(
            f"T={T}: worker --once on {kind}, beyond what run takes", time.perf_counter() - began - run, "s"
        )


def gates(project, T, script, good, commits):
    def answer(*arguments):
        seconds, printed = ctrack(*arguments, "gated.py", "-p", f"T={T}", "--json", cwd=project.root)
        return seconds, json.loads(printed)

    for name, base, fails in (("of the same code", commits[-2], False), ("of a regression", good, True)):
        seconds, found = answer("ab", "--base-ref", base)
        beside_script(f"T={T}: ab {name}", seconds, 2 * found["pairs"], script)
        report(f"T={T}: ab {name} is right", (found["verdict"] == "regression") == fails, at_least=1)
    seconds, found = answer("bisect", "--good", good, "--bad", commits[-1])
    # git bisect with the script: so many samples of the good end, and of each commit that is tried.
    beside_script(f"T={T}: bisect among {COMMITS}", seconds, SAMPLES * (found["comparisons"] + 1), script)
    report(f"T={T}: bisect is right", found["first_bad"] == commits[10], at_least=1)


def jobs():
    """The Workers page and its routes, with a few jobs and with a full queue."""
    for kind, new_database in each_database():
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(JobQueue(locate_queue(url := new_database(), None))) as queue,
            serving(new_database(), "--queue", url) as server,
        ):
            Box(Path(folder), worker='name = "one"', **joining(server, url)).once()
            spec = JobSpec(request=JobRequest(machine="box", schedule="tiny"), origin="one")
            for count in (10, 900):
                for _ in range(count - len(queue.jobs())):
                    queue.submit(str(uuid.uuid4()), spec)
                for method, path, body in (
                    ("GET", "/workers", None),
                    ("GET", "/api/v1/jobs", None),
                    ("POST", "/api/v1/jobs", {"schedule": "tiny"}),
                ):
                    answers = [
                        server.client.request(method, path, json=body).raise_for_status() for _ in range(9)
                    ]
                    median = statistics.median(answer.elapsed.total_seconds() for answer in answers)
                    report(f"{kind}, {count} jobs: {method} {path}", median * 1e3, "ms", at_most=200)
