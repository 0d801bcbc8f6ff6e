"""How fast the dashboard answers and draws: beside LNT, and with 10 million values stored."""

import shutil
import statistics
import time

from tests.benchmarks import history, lnt
from tests.benchmarks.databases import each_database, filled, wait_for_analysis
from tests.benchmarks.drawing import drawing_times
from tests.benchmarks.figures import report
from tests.serving import serving
from tracker.document import Run

RUNS = 300
LARGE_RUNS = -(-10_000_000 // history.VALUES_PER_RUN)
REPEATS = 25


def main():
    for kind, new_database in each_database():
        if kind == "SQLite":  # as LNT is by default
            beside_lnt(new_database(), RUNS)
        at_scale(kind, filled(new_database(), map(Run.model_validate, history.documents(LARGE_RUNS))))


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
        "one series, all history": series_page(1) + "&period=all",
        "ten series, all history": series_page(10) + "&period=all",
        "scaling": "/scaling",
        "runs": "/runs",
        "run": f"/runs/{history.run_id(runs - 1)}",
        "compare": compare_page(runs - 1),
        "compare across a step": compare_page(min(first for first, _ in history.STEPS.values())),
    }


def milliseconds(client, path):
    began = time.perf_counter()
    client.get(path).raise_for_status()
    return (time.perf_counter() - began) * 1e3


def first_and_later(client, path):
    return milliseconds(client, path), statistics.median(milliseconds(client, path) for _ in range(REPEATS))


def beside_lnt(url, runs):
    """Each server starts empty, is sent the history, and is then asked for its first page."""
    if not lnt.installed():
        print(lnt.ABSENT)
        return
    paths = {
        "compare": (compare_page(runs - 1), lnt.run_page(runs - 1)),
        "one series": (series_page(1), lnt.graph_page(1)),
        "ten series": (series_page(10), lnt.graph_page(10)),
    }
    with lnt.serving_lnt() as peer:
        peer.upload_history(runs)
        theirs = {name: first_and_later(peer.client, path) for name, (_, path) in paths.items()}
    with serving(url) as server:
        server.upload(*map(Run.model_validate, history.documents(runs)))
        wait_for_analysis(url)  # as LNT's is over before it answers an upload
        ours = {name: first_and_later(server.client, path) for name, (path, _) in paths.items()}
        for name in ("one series", "ten series"):
            assert "data-from" not in server.client.get(paths[name][0]).text, "its data is not included"
    for name in paths:
        for request, own, other in zip(("first", "later"), ours[name], theirs[name], strict=True):
            label = f"{name}, {request} request: {own:.1f} ms over LNT's {other:.1f} ms"
            report(label, own / other, at_most=0.5)


def at_scale(kind, url):
    paths = pages(LARGE_RUNS)
    stored = f"{kind}, {LARGE_RUNS * history.VALUES_PER_RUN / 1e6:.3g} M values"
    with serving(url) as server:
        for name, path in paths.items():
            slower = max(first_and_later(server.client, path))
            report(f"{stored}: {name} answers (first or later)", slower, "ms", at_most=200)
    if not shutil.which("chromium"):
        print("  chromium is not on PATH, so drawing is not timed")
        return
    with serving(url, "--public-read") as server:
        for name, path in paths.items():
            first, again = drawing_times(server.url + path)
            report(f"{stored}: {name} is drawn, nothing cached", first, "ms", at_most=1000)
            report("  on the next visit", again, "ms", at_most=1000)
