"""Uploads: beside LNT on one core, as history grows, and from many senders at once. Linux only."""

import json
import os
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from tests.benchmarks import history, lnt
from tests.benchmarks.commands import peak_mib
from tests.benchmarks.databases import each_database, wait_for_analysis
from tests.benchmarks.figures import report
from tests.factories import make_document, make_result
from tests.serving import serving
from tracker.backend import all_runs
from tracker.client import Client
from tracker.listings import RunFilter

RUNS = 300
LONG_RUNS = 3000
UPLOADERS = 32
READERS = 4
PAGES = ("/", "/runs", "/alerts", f"/trends?workload={history.WORKLOADS[1]}", f"/runs/{history.run_id(9)}")


def main():
    with one_core():
        beside_lnt()
    for kind, new_database in each_database():
        long_history(kind, new_database())
        crowd(kind, new_database())


def beside_lnt():
    values = RUNS * history.VALUES_PER_RUN
    with tempfile.TemporaryDirectory() as folder, serving(f"sqlite:///{folder}/ctrack.db") as server:
        documents = bodies(RUNS)
        began = time.perf_counter()
        for body in documents:
            upload(server, body)
        acknowledged = time.perf_counter() - began
        wait_for_analysis(server.db_url)
        ours = values / (time.perf_counter() - began)
        alerts = server.client.get("/api/v1/alerts").json()["items"]
    report(f"{RUNS} runs on SQLite, one core: acknowledged", values / acknowledged, "values/s")
    report("  with the wait until the last is analysed", ours, "values/s")
    report("  alerts, which show that detection was on", len(alerts), at_least=1)
    if not lnt.installed():
        print(lnt.ABSENT)
        return
    with lnt.serving_lnt() as peer:
        reports = list(lnt.reports(RUNS))
        began = time.perf_counter()
        for body in reports:
            peer.upload(body)
        theirs = values / (time.perf_counter() - began)
    report("  LNT, the same history and core", theirs, "values/s")
    report("  times LNT's rate", ours / theirs, "x", at_least=5)


def long_history(kind, url):
    """Means, so that checkpoints and the analysis beside the uploads count."""
    with serving(url) as server:
        seconds = [upload(server, body) for body in bodies(LONG_RUNS)]
        early, late = (statistics.fmean(seconds[end - RUNS // 2 : end]) for end in (RUNS, LONG_RUNS))
        report(f"{kind}: an upload at {RUNS} runs", early * 1e3, "ms")
        report(f"  at {LONG_RUNS:,} runs, against that", late / early, "x", at_most=1.5)
        wait_for_analysis(server.db_url)
        report("  the server's peak memory", peak_mib(server), "MiB", at_most=200)


def crowd(kind, url):
    documents = bodies(RUNS + 10 * UPLOADERS)
    with serving(url) as server:
        for body in documents[:RUNS]:
            upload(server, body)
        with reading(server) as page_seconds, ThreadPoolExecutor(UPLOADERS) as pool:
            responses = list(
                pool.map(lambda b: server.client.post("/api/v1/runs", content=b), documents[RUNS:])
            )
        with closing(Client(server.url, server.token)) as client:
            stored = sum(1 for _ in all_runs(client, RunFilter()))
        failed = sum(response.status_code != 201 for response in responses)
        report(f"{kind}: {UPLOADERS} uploaders and {READERS} readers at once: errors", failed, at_most=0)
        report("  runs lost", len(documents) - stored, at_most=0)
        report(f"  {len(page_seconds)} pages, 95th percentile", p95(page_seconds) * 1e3, "ms", at_most=500)

        results = [make_result(f"large{n}", samples=[1.0] * 20) for n in range(5000)]
        large = json.dumps(make_document(results=results, track="large")).encode()
        with reading(server) as page_seconds:
            report("  one run of 100,000 values", upload(server, large), "s")
        report("  pages meanwhile, 95th percentile", p95(page_seconds) * 1e3, "ms", at_most=500)
        wait_for_analysis(server.db_url)
        report("  the server's peak memory", peak_mib(server), "MiB", at_most=200)


@contextmanager
def one_core():
    """For this process and those that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextmanager
def reading(server):
    """Loads pages without a pause. Yields the list of their times; a page that fails raises."""
    seconds, stop = [], threading.Event()

    def read():
        while not stop.is_set():
            for path in PAGES:
                seconds.append(server.client.get(path).raise_for_status().elapsed.total_seconds())

    with ThreadPoolExecutor(READERS) as pool:
        readers = [pool.submit(read) for _ in range(READERS)]
        try:
            yield seconds
        finally:
            stop.set()
    for reader in readers:
        reader.result()


def bodies(runs):
    return [json.dumps(document).encode() for document in history.documents(runs)]


def upload(server, body):
    began = time.perf_counter()
    response = server.client.post("/api/v1/runs", content=body)
    assert response.status_code == 201, response.text
    return time.perf_counter() - began


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]
