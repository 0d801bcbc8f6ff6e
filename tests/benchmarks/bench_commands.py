"""What a person waits for: the commands that read, on a short and a long history, by --db and by --server."""

import os
import statistics
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

from tests.benchmarks import history
from tests.benchmarks.databases import each_database
from tests.benchmarks.figures import report
from tests.serving import serving
from tracker.document import Run
from tracker.local import LocalBackend

SHORT, LONG = 300, 3000
REPEATS = 3
# Across a planted step, so that there is a regression to explain.
STEP = min(first for first, _ in history.STEPS.values())
COMMANDS = {
    "compare of two runs": (["compare", history.run_id(STEP - 1), history.run_id(STEP)], 1.0),
    "compare of a track's last step": (["compare", "main", "main"], 1.0),
    "explain": (["explain", "main"], None),
    "runs": (["runs"], None),
}


def seconds(*arguments, env=None):
    def once():
        began = time.perf_counter()
        done = subprocess.run(
            [Path(sys.executable).with_name("ctrack"), *arguments], capture_output=True, env=env
        )
        assert done.returncode in (0, 1), done.stderr
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(REPEATS))


def extend(url, start, stop):
    with closing(LocalBackend(url)) as backend:
        for document in islice(history.documents(stop), start, None):
            backend.add_run(Run.model_validate(document))


def main():
    report("ctrack --help", seconds("--help"), "s", at_most=0.3)
    for kind, new_database in each_database():
        extend(url := new_database(), 0, SHORT)
        short = {name: seconds(*arguments, "--db", url) for name, (arguments, _) in COMMANDS.items()}
        extend(url, SHORT, LONG)
        with serving(url) as server:
            remote = os.environ | {"CTRACK_SERVER": server.url, "CTRACK_TOKEN": server.token}
            for name, (arguments, most) in COMMANDS.items():
                long = seconds(*arguments, "--db", url)
                report(f"{kind}, {LONG:,} runs: {name}", long, "s", at_most=most)
                report(f"  against {SHORT} runs", long / short[name], "x", at_most=1.5)
                report("  with --server", seconds(*arguments, env=remote), "s", at_most=most)
