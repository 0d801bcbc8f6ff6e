"""How fast the dashboard answers and draws: beside LNT, as history grows, and with 10 million values stored.

Filling the large database takes minutes. With CTRACK_BENCH_DB=FILE it is kept there, and later runs reuse it.
"""

import os
import shutil
import statistics
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

from tests.analysing import analyse_stale
from tests.benchmarks import history, lnt
from tests.benchmarks.drawing import drawing_times
from tests.benchmarks.figures import report
from tests.serving import serving
from tracker.document import Run
from tracker.listings import RunFilter
from tracker.local import LocalBackend
from tracker.store.database import Database

RUNS, MORE_RUNS = 300, 3000
LARGE_RUNS = -(-10_000_000 // history.VALUES_PER_RUN)
REPEATS = 25


def main():
    with tempfile.TemporaryDirectory(prefix="ctrack-pages-") as folder:
        if lnt.installed():
            beside_lnt(Path(folder, "beside.db"), RUNS)
        else:
            print(lnt.ABSENT)
        as_history_grows(Path(folder), RUNS, MORE_RUNS)
        at_scale(Path(os.environ.get("CTRACK_BENCH_DB") or Path(folder, "large.db")).resolve(), LARGE_RUNS)


def series_page(count):
    return "/trends?" + "&".join(f"workload={name}" for name in history.WORKLOADS[:count])


def compare_page(head):
    return f"/compare?base={history.run_id(head - 1)}&head={history.run_id(head)}"


def pages(runs):
    return {
        "overview": "/",
        "alerts": "/alerts",
        "one series": series_page(1),
        "ten series": series_page(10),
        "trends of every workload": "/trends",
        "scaling": "/scaling",
        "runs": "/runs",
        "run": f"/runs/{history.run_id(runs - 1)}",
        "compare": compare_page(runs - 1),
        "compare across a step": compare_page(min(first for first, _ in history.STEPS.values())),
    }


def fill(file, runs):
    """Through the store, alerts included. It goes on from the runs that the file has."""
    url = f"sqlite:///{file}"
    with closing(LocalBackend(url)) as backend:
        newest = backend.list_runs(RunFilter(limit=1)).items
        stored = int(newest[0].id.rpartition("-")[2]) + 1 if newest else 0
        for document in islice(history.documents(runs), stored, None) if stored < runs else ():
            backend.add_run(Run.model_validate(document))
    return url


def milliseconds(client, path):
    began = time.perf_counter()
    client.get(path).raise_for_status()
    return (time.perf_counter() - began) * 1e3


def first_and_later(client, path):
    return milliseconds(client, path), statistics.median(milliseconds(client, path) for _ in range(REPEATS))


def beside_lnt(file, runs):
    """Each server starts empty, is sent the history, and is then asked for its first page."""
    paths = {
        "compare": (compare_page(runs - 1), lnt.run_page(runs - 1)),
        "one series": (series_page(1), lnt.graph_page(1)),
        "ten series": (series_page(10), lnt.graph_page(10)),
    }
    with lnt.serving_lnt() as peer:
        peer.upload_history(runs)
        theirs = {name: first_and_later(peer.client, path) for name, (_, path) in paths.items()}
    with serving(f"sqlite:///{file}") as server:
        server.upload(*map(Run.model_validate, history.documents(runs)))
        finish_analysis(server)
        ours = {name: first_and_later(server.client, path) for name, (path, _) in paths.items()}
        for name in ("one series", "ten series"):
            assert "data-from" not in server.client.get(paths[name][0]).text, "its data is not included"
    for name in paths:
        for request, own, other in zip(("first", "later"), ours[name], theirs[name], strict=True):
            label = f"{name}, {request} request: {own:.1f} ms over LNT's {other:.1f} ms"
            report(label, own / other, at_most=0.5)


def finish_analysis(server):
    """LNT analyses before it answers an upload, so our analysis too is over before a page is timed."""
    with closing(Database(server.db_url)) as database:
        analyse_stale(database)


def as_history_grows(folder, runs, more_runs):
    """The two servers are asked in turn, so that drift in the machine's speed touches both."""
    short, long = fill(folder / "short.db", runs), fill(folder / "long.db", more_runs)
    with serving(short) as one, serving(long) as other:
        for (name, path), other_path in zip(pages(runs).items(), pages(more_runs).values(), strict=True):
            pairs = [
                (milliseconds(one.client, path), milliseconds(other.client, other_path))
                for _ in range(REPEATS)
            ]
            few, many = map(statistics.median, zip(*pairs, strict=True))
            report(f"{name}, {more_runs:,} runs over {runs} ({few:.1f} ms)", many / few, at_most=1.5)


def at_scale(file, runs):
    paths = pages(runs) | {
        "one series, all history": series_page(1) + "&period=all",
        "ten series, all history": series_page(10) + "&period=all",
    }
    stored = f"{runs * history.VALUES_PER_RUN / 1e6:.3g} M values"
    with serving(fill(file, runs)) as server:
        for name, path in paths.items():
            slower = max(first_and_later(server.client, path))
            report(f"{stored}: {name} answers (first or later)", slower, "ms", at_most=200)
    if not shutil.which("chromium"):
        print("  chromium is not on PATH, so drawing is not timed")
        return
    with serving(fill(file, runs), "--public-read") as server:
        for name, path in paths.items():
            first, again = drawing_times(server.url + path)
            report(f"{stored}: {name} is drawn, nothing cached", first, "ms", at_most=1000)
            report("  on the next visit", again, "ms", at_most=1000)
