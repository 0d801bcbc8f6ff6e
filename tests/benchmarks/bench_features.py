"""Each feature that stores or reads runs, through each interface, on each database.

The three histories are asked in turn, so that drift in the machine's speed touches all alike.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tests.benchmarks import history, lifelike
from tests.benchmarks.commands import ctrack, peak_mib
from tests.benchmarks.databases import each_database, filled, wait_for_analysis
from tests.benchmarks.figures import report
from tests.serving import serving

# Runs, and the workloads in each.
SHORT, LONG, WIDE = (300, 1), (3000, 1), (30, 34)
WORKLOAD = history.WORKLOADS[0]
BASE, HEAD = history.run_id(lifelike.STEP - 1), history.run_id(lifelike.STEP)


class Site:
    """One history, and its server."""

    def __init__(self, server, size, folder):
        self.server, self.folder, self.workloads = server, Path(folder), size[1]
        self.indexes, self.names = count(size[0]), count()
        listed = server.client.get("/api/v1/series", params={"metric": "compile_time_s"})
        self.series = listed.json()["items"][0]["id"]

    def http(self, method, path, **request):
        began = time.perf_counter()
        self.server.client.request(method, path, **request).raise_for_status()
        return time.perf_counter() - began

    def local(self, *arguments):
        return ctrack(*arguments, "--db", self.server.db_url)[0]

    def remote(self, *arguments):
        env = os.environ | {"CTRACK_TOKEN": self.server.token}
        return ctrack(*arguments, "--server", self.server.url, env=env)[0]

    def file(self, index):
        path = self.folder / f"{self.workloads}-{index}.json"
        if not path.exists():
            path.write_bytes(lifelike.run_at(index, self.workloads).to_json())
        return path

    def new_file(self):
        wait_for_analysis(self.server.db_url)
        return self.file(next(self.indexes))

    def new_run(self):
        """Its id, once it is stored and analysed."""
        self.server.upload(run := lifelike.run_at(next(self.indexes), self.workloads))
        wait_for_analysis(self.server.db_url)
        return run.id


@dataclass
class Way:
    """`most_s` holds for every history. Unless it `grows`, the long one may cost 1.5 times the short one."""

    label: str
    seconds: Callable[[Site], float]
    repeats: int
    most_s: float | None = None
    grows: bool = False


def get(label, path, **limits):
    return Way(label, lambda site: site.http("GET", path.format(series=site.series)), 9, **limits)


def page(name, path, **limits):
    return get(f"{name}: page", path, most_s=0.2, **limits)


def commands(name, arguments, **limits):
    """`arguments` may be a function of the site."""
    of = arguments if callable(arguments) else lambda _: arguments
    yield Way(f"{name}: --db", lambda site: site.local(*of(site)), 3, **limits)
    yield Way(f"{name}: --server", lambda site: site.remote(*of(site)), 3, **limits)


READS = [
    page("overview", "/"),
    page("alerts", "/alerts"),
    get("alerts: API", "/api/v1/alerts"),
    page("trends", "/trends"),
    page("trends of all history", f"/trends?workload={WORKLOAD}&period=all", grows=True),
    get("list of series: API", "/api/v1/series"),
    get("one whole series: API", "/api/v1/series/{series}", grows=True),
    page("runs", "/runs"),
    get("runs: API", "/api/v1/runs"),
    *commands("runs", ["runs"]),
    *commands("runs of a commit", ["runs", "--commit", history.commit(0)[:8]]),
    page("one run", f"/runs/{HEAD}"),
    get("one run: API", f"/api/v1/runs/{HEAD}"),
    page("compare two runs", f"/compare?base={BASE}&head={HEAD}"),
    get("compare two runs: API", f"/api/v1/compare?base={BASE}&head={HEAD}"),
    *commands("compare two runs", ["compare", BASE, HEAD], most_s=1),
    Way(
        "compare two runs: files",
        lambda site: ctrack("compare", site.file(lifelike.STEP - 1), site.file(lifelike.STEP))[0],
        3,
    ),
    page("compare a track's last step", "/compare?base=main&head=main"),
    get("compare a track's last step: API", "/api/v1/compare?base=main&head=main"),
    *commands("compare a track's last step", ["compare", "main", "main"], most_s=1),
    page("explain", "/scaling"),
    *commands("explain", ["explain", "main"]),
]
WRITES = [
    Way("triage: API", lambda site: site.http("PATCH", "/api/v1/alerts/1", json={"note": "Seen"}), 9),
    Way("new token: --db", lambda site: site.local("token", "create", f"ci-{next(site.names)}"), 3),
    Way(
        "upload: API", lambda site: site.http("POST", "/api/v1/runs", content=site.new_file().read_bytes()), 5
    ),
    *commands("upload", lambda site: ["import", site.new_file()]),
    Way("delete: API", lambda site: site.http("DELETE", f"/api/v1/runs/{site.new_run()}"), 5),
    *commands("delete", lambda site: ["delete", site.new_run()]),
    Way(
        "rename a workload: --db", lambda site: site.local("rename", "workload", WORKLOAD, "a"), 1, grows=True
    ),
    Way(
        "rename a workload: --server", lambda site: site.remote("rename", "workload", "a", "b"), 1, grows=True
    ),
]


def main():
    for command, most_s in (("--help", 0.3), ("workloads", None)):
        report(
            f"ctrack {command}", statistics.median(ctrack(command)[0] for _ in range(5)), "s", at_most=most_s
        )
    for kind, new_database in each_database():
        time_ways(kind, {size: filled(new_database(), lifelike.runs(*size)) for size in (SHORT, LONG, WIDE)})


def time_ways(kind, urls, ways=(*READS, *WRITES)):
    cases = len(lifelike.real_run().results)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        sites = [Site(stack.enter_context(serving(url)), size, folder) for size, url in urls.items()]
        for way in ways:
            rounds = [[way.seconds(site) * 1e3 for site in sites] for _ in range(way.repeats)]
            short, long, wide = map(statistics.median, zip(*rounds, strict=True))
            name, most = f"{kind}, {way.label}", way.most_s and way.most_s * 1e3
            report(f"{name}, {SHORT[0]} runs", short, "ms", at_most=most)
            report(f"{name}, {LONG[0]:,} runs", long, "ms", at_most=most)
            report(f"{name}, their ratio", long / short, "x", at_most=None if way.grows else 1.5)
            report(f"{name}, {cases * WIDE[1]} cases a run", wide, "ms", at_most=most)
        report(
            f"{kind}: the servers' peak memory", max(peak_mib(s.server) for s in sites), "MiB", at_most=200
        )
