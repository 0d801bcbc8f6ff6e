"""Real trials of `ctrack ab` and `ctrack bisect`, each through the command with its defaults.

CTRACK_BENCH_GATE picks parts (itself,work,sleep,depth,transformer,bisect).
CTRACK_BENCH_TRIALS caps the repeats.
"""

import json
import os
import tempfile
from statistics import median

from tests.benchmarks import commands
from tests.benchmarks.figures import report
from tests.processes import busy_core
from tests.projects import PULL_REQUESTS, TRANSFORMER, Project, chain_files, transformer_files
from tracker.measure.options import Options
from tracker.measure.probe import Probe
from tracker.measure.workloads import find_workload

CHAIN_LENGTH = 20
# Naming the backend spares the warm-up of Inductor, which this workload does not use.
CHAIN = ("chain.py", "--backend", "aot_eager")
NESTED = """
import model, unrolled_rnn

def nested(step, depth):
    return nested(step, depth - 1) if depth else step()

def build(device, depth=model.DEPTH):
    step = unrolled_rnn.build(device, T=16, layers=1)
    return lambda: nested(step, depth)
"""


def ctrack(project, *arguments):
    return json.loads(commands.ctrack(*arguments, "--json", cwd=project.root)[1])


def trials(project, wanted):
    """The working tree against its commit."""
    count = min(wanted, int(os.environ.get("CTRACK_BENCH_TRIALS", wanted)))
    answers = []
    for trial in range(count):
        answers.append(answer := ctrack(project, "ab", *CHAIN, "--base-ref", "HEAD"))
        print(f"    trial {trial + 1}: {answer['verdict']} after {answer['pairs']} pairs", flush=True)
    return answers


def report_trials(name, answers, verdict, metric, **target):
    hits = sum(answer["verdict"] == verdict for answer in answers)
    report(f"{name}: {verdict} in {hits} of {len(answers)}", hits / len(answers), **target)
    changes = [row["worsening"] for answer in answers for row in answer["rows"] if row["metric"] == metric]
    report(f"{name}: median change of {metric}", 100 * median(changes), "%")
    report(f"{name}: median pairs", median(answer["pairs"] for answer in answers))


def committed_chain(project, metric):
    project.commit(chain_files(CHAIN_LENGTH))
    run = ctrack(project, "run", *CHAIN, "--samples", "7", "--db", f"sqlite:///{project.root}/.git/runs.db")
    return median(s["metrics"][metric] for s in run["results"][0]["samples"] if metric in s["metrics"])


def itself(project):
    project.commit(chain_files(CHAIN_LENGTH))
    with busy_core():
        report_trials("Against itself, busy", trials(project, 20), "regression", "compile_time_s", at_most=0)


def work(project):
    calls = committed_chain(project, "python_calls")
    for percent, verdict in ((2, "warning"), (6, "regression")):
        project.write(chain_files(CHAIN_LENGTH, calls=round(calls * percent / 100)))
        report_trials(f"{percent}% more work", trials(project, 10), verdict, "python_calls", at_least=1)


def sleep(project):
    project.write(chain_files(CHAIN_LENGTH, sleep=0.15 * committed_chain(project, "compile_time_s")))
    report_trials("Sleeps 15%", trials(project, 10), "regression", "compile_time_s", at_least=0.9)


def depth(project):
    """The same compile from further down the call stack, as after a refactoring."""
    project.commit({"unrolled_rnn.py": find_workload("unrolled_rnn").path.read_text()})
    project.commit({"nested.py": NESTED, "model.py": "DEPTH = 0"})
    with Probe(options=Options(device="cpu")) as probe:
        cases = probe.plan([find_workload(project.root / "nested.py")], {"depth": range(0, 140, 10)})
        # In rounds, and the best of each, so that the machine's drift does not pick the two.
        rounds = [[probe.sample(case).metrics["compile_time_s"] for case in cases] for _ in range(4)]
    times = {case.params.get("depth", 0): min(taken) for case, *taken in zip(cases, *rounds, strict=True)}
    fastest, slowest = min(times, key=times.get), max(times, key=times.get)
    report(
        "14 call depths: the slowest against the fastest", (times[slowest] / times[fastest] - 1) * 100, "%"
    )
    project.commit({"model.py": f"DEPTH = {fastest}"})
    project.write({"model.py": f"DEPTH = {slowest}"})
    answer = ctrack(project, "ab", "nested.py", "--base-ref", "HEAD")
    report_trials("From the one to the other", [answer], "regression", "compile_time_s", at_most=0)


def transformer(project):
    """With Inductor, as a team would run it."""
    project.commit(transformer_files(model=TRANSFORMER))
    causes = {
        "item": lambda answer: "item" in json.dumps(answer["graph_breaks"]),
        "counter": lambda answer: "seen" in json.dumps(answer["recompiles"]),
        "lost": lambda answer: answer["rows"][0]["note"] == "no longer compiled: forward in model.py",
    }
    for name, model in PULL_REQUESTS.items():
        project.write(transformer_files(model=model))
        answer = ctrack(project, "ab", "bench/train.py", "--base-ref", "HEAD")
        failed = answer["verdict"] == "regression"
        label = f"Transformer, {name}: {answer['verdict']} after {answer['pairs']} pairs"
        if name in causes:
            report(f"{label}, cause named", failed and causes[name](answer), at_least=1)
        else:
            report(f"{label}, passes", not failed, at_least=1)


def bisect(project):
    good = project.commit(chain_files())
    commits = [project.commit(chain_files(calls=50_000 * (index >= 21))) for index in range(32)]
    answer = ctrack(project, "bisect", *CHAIN, "--good", good, "--bad", commits[-1])
    report("Bisect among 32: the planted commit is found", answer["first_bad"] == commits[21], at_least=1)
    report("Bisect among 32: comparisons", answer["comparisons"], at_most=7)


def main():
    parts = {part.__name__: part for part in (itself, work, sleep, depth, transformer, bisect)}
    for name in os.environ.get("CTRACK_BENCH_GATE", ",".join(parts)).split(","):
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Project(folder))
