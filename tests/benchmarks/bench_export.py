"""export and import: time in proportion to the history, and memory that does not depend on it."""

import os
import tempfile
import time
from pathlib import Path

from tests.benchmarks import lifelike
from tests.benchmarks.commands import cost
from tests.benchmarks.databases import each_database
from tests.benchmarks.figures import report
from tests.processes import CTRACK
from tests.serving import serving

SHORT, LONG = 300, 3000


def main():
    for kind, new_database in each_database():
        short, long = costs(new_database, SHORT), costs(new_database, LONG)
        for name in short:
            (short_s, short_mib), (long_s, long_mib) = short[name], long[name]
            name = f"{kind}, {name}, {LONG:,} runs"
            report(name, long_s, "s")
            report(
                f"{name}: a run's share, against {SHORT}", long_s / LONG / (short_s / SHORT), "x", at_most=1.2
            )
            report(f"{name}: peak memory", long_mib, "MiB")
            report(f"{name}: that against {SHORT}", long_mib / short_mib, "x", at_most=1.2)


def costs(new_database, runs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs.jsonl")
        with path.open("wb") as file:
            file.writelines(run.to_json() + b"\n" for run in lifelike.runs(runs))
        commands = {"import": ["import", path], "export": ["export"], "CSV": ["export", "--format", "csv"]}
        url = new_database()
        found = {f"{name} --db": timed(*words, "--db", url) for name, words in commands.items()}
        with serving(new_database()) as server:
            env = os.environ | {"CTRACK_SERVER": server.url, "CTRACK_TOKEN": server.token}
            return found | {f"{name} --server": timed(*words, env=env) for name, words in commands.items()}


def timed(*arguments, env=None):
    """By the clock, so that the work of a server counts."""
    began = time.perf_counter()
    peak = cost(CTRACK, *arguments, env=env)[1]
    return time.perf_counter() - began, peak
