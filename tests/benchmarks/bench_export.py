"""export and import: time in proportion to the history, and memory that does not depend on it."""

import json
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import history
from tests.benchmarks.bench_traces import cost
from tests.benchmarks.figures import report

SHORT, LONG = 300, 3000


def main():
    short, long = costs(SHORT), costs(LONG)
    for name in short:
        (short_s, short_mib), (long_s, long_mib) = short[name], long[name]
        report(f"{name}, {LONG:,} runs: CPU time", long_s, "s")
        report(
            f"  a run's share, against {SHORT} runs", (long_s / LONG) / (short_s / SHORT), "x", at_most=1.2
        )
        report("  peak memory", long_mib, "MiB")
        report(f"  against {SHORT} runs", long_mib / short_mib, "x", at_most=1.2)


def costs(runs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs.jsonl")
        with path.open("w") as file:
            file.writelines(json.dumps(document) + "\n" for document in history.documents(runs))
        ctrack, db = (sys.executable, "-m", "tracker"), ("--db", f"sqlite:///{folder}/ctrack.db")
        return {
            "import": cost(*ctrack, "import", path, *db),
            "export": cost(*ctrack, "export", *db),
            "export as CSV": cost(*ctrack, "export", "--format", "csv", *db),
        }
