"""How well changes are found, how soon an alert appears, and how the analysis grows with the history."""

import json
import os
import random
import statistics
import time
import timeit
import tracemalloc
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from tests.analysing import analyse_stale
from tests.benchmarks import history
from tests.benchmarks.databases import each_database
from tests.benchmarks.figures import report
from tests.serving import serving
from tracker.alert_listings import AlertFilter
from tracker.analysis import find_changes, segmentation
from tracker.document import Run
from tracker.store.alerts import list_alerts
from tracker.store.database import Database
from tracker.store.runs import add_run
from tracker.thresholds import Threshold, Thresholds

SERIES_FOLDER = "CTRACK_BENCH_SERIES"
MARGIN = 5
MOST_FALSE_ALARMS = 0.25
SHORT, LONG = 600, 3000


def main():
    labelled_series()
    in_python()
    for kind, new_database in each_database():
        print(f"  {kind}")
        planted_steps(new_database())
        long_history(new_database())


def in_python():
    noise = random.Random(0)
    values = [noise.gauss(10 + index // 5000, 0.2) for index in range(100_000)]
    seconds = {}
    for count in (150, 10_000, len(values)):
        seconds[count] = min(timeit.repeat(partial(find_changes, values[:count]), number=1, repeat=5))
        report(f"find_changes on {count:,} values", 1000 * seconds[count], "ms")
    report("... a value's share, against 10,000", seconds[100_000] / seconds[10_000] / 10, "x", at_most=1.3)


def labelled_series():
    if SERIES_FOLDER not in os.environ:
        print(
            f"  Accuracy was not scored: set {SERIES_FOLDER} to a folder of labelled series (docs/alerts.md)"
        )
        return
    files = sorted(Path(os.environ[SERIES_FOLDER]).glob("*.jsonl"))
    series = [json.loads(line) for file in files for line in file.read_text().splitlines() if line.strip()]
    if not series:
        raise SystemExit(f"{SERIES_FOLDER}: no series in {os.environ[SERIES_FOLDER]}/*.jsonl")
    _report_accuracy("at the defaults", sum(_tally(series).values(), Counter()))

    tallies = []
    for evidence in range(6, 21):
        with patch.object(segmentation, "EVIDENCE", evidence):
            tallies.append(_tally(series))
    held_out = Counter()
    for group in tallies[0]:
        rest = [sum((counts for name, counts in t.items() if name != group), Counter()) for t in tallies]
        merits = [(-max(_false_alarms(counts), MOST_FALSE_ALARMS), _f1(counts)) for counts in rest]
        held_out += tallies[merits.index(max(merits))][group]
    _report_accuracy("threshold chosen without the group", held_out)


def _tally(series):
    groups = {}
    for one in series:
        found = find_changes(one["values"])
        unmatched = sorted(one["changes"])
        for index in found:
            if near := [true for true in unmatched if abs(true - index) <= MARGIN]:
                unmatched.remove(near[0])
        counts = groups.setdefault(one.get("group"), Counter())
        counts.update(found=len(found), true=len(one["changes"]), hits=len(one["changes"]) - len(unmatched))
        if not one["changes"]:
            counts.update(false_alarms=len(found), quiet_points=len(one["values"]))
    return groups


def _f1(counts):
    return 2 * counts["hits"] / max(counts["found"] + counts["true"], 1)


def _false_alarms(counts):
    return 1000 * counts["false_alarms"] / max(counts["quiet_points"], 1)


def _report_accuracy(how, counts):
    report(f"F1, {how}", _f1(counts), at_least=0.82)
    report(f"false alarms per 1,000 quiet points, {how}", _false_alarms(counts), at_most=MOST_FALSE_ALARMS)


def planted_steps(url, runs=300):
    """Analysed after every run, so that an alert that is later withdrawn counts as false too."""
    rises = {
        (workload, history.run_id(first))
        for (workload, metric), (first, factor) in history.STEPS.items()
        if metric == "compile_time_s" and factor >= 1.1
    }
    planted = {workload for workload, metric in history.STEPS if metric == "compile_time_s"}
    with closing(Database(url)) as database:
        for document in history.documents(runs):
            add_run(database, Run.model_validate(document))
            analyse_stale(database)
        found = [(c.workload, a.run) for a in list_alerts(database, AlertFilter()).items for c in a.changes]
        withdrawn = list_alerts(database, AlertFilter(state=["withdrawn"])).items
    false = len(found) - len(planted & {workload for workload, _ in found}) + len(withdrawn)
    report("planted rises of 10% or more found at their run", len(rises & set(found)), at_least=len(rises))
    report("false alerts, withdrawn ones included", false, at_most=0)


def long_history(url):
    documents = history.documents(LONG + 20)
    costs = []
    with closing(Database(url)) as database:
        for added in (SHORT, LONG - SHORT):
            for document in islice(documents, added - 5):
                add_run(database, Run.model_validate(document))
            analyse_stale(database)
            new_run = []
            for document in islice(documents, 5):
                add_run(database, Run.model_validate(document))
                new_run.append(_cpu_seconds(database))
            costs.append((statistics.median(new_run), *_reanalysis(database)))
    (short_new, short_all, short_peak), (long_new, long_all, long_peak) = costs
    report(f"analysis of one new run after {LONG:,}, CPU", 1000 * long_new, "ms")
    report(f"... against after {SHORT}", long_new / short_new, "x", at_most=2)
    report(f"re-analysis of {LONG:,} runs of 250 series, CPU", long_all, "s")
    report(f"... per run, against {SHORT} runs", long_all / LONG / (short_all / SHORT), "x", at_most=1.3)
    report("... peak memory", long_peak / 2**20, "MiB", at_most=16)
    report(f"... more than for {SHORT} runs", (long_peak - short_peak) / 2**20, "MiB", at_most=4)
    report("upload to alert, slowest of five", max(_latencies(url, documents)), "s", at_most=2)


def _cpu_seconds(database, thresholds=None):
    began = time.process_time()
    analyse_stale(database, thresholds)
    return time.process_time() - began


def _reanalysis(database):
    """Other thresholds have every series judged again."""
    seconds = _cpu_seconds(database, Thresholds(thresholds=[Threshold(metric="unused", budget=1)]))
    tracemalloc.start()
    analyse_stale(database, Thresholds())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def _latencies(url, documents):
    with serving(url) as server:
        for failing in range(5):
            for document in islice(documents, 4):
                last = Run.model_validate(document)
                if int(last.id[-5:]) % 4 == 3:
                    last.results[failing].samples[0].status = "timeout"
                began = time.perf_counter()
                server.upload(last)
            while not server.client.get("/api/v1/alerts", params={"run": last.id}).json()["items"]:
                if time.perf_counter() - began > 60:
                    break
                time.sleep(0.02)
            yield time.perf_counter() - began
