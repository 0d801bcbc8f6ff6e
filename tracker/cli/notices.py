"""The lines in which `import` and `record` say what they did."""

import sys
from statistics import median

from tracker.display import counted, format_value, printable
from tracker.document import Run


def run_summary(run: Run) -> str:
    workloads = {result.workload for result in run.results}
    samples = [sample for result in run.results for sample in result.samples]
    parts = [min(workloads) if len(workloads) == 1 else counted(len(workloads), "workload")]
    parts.append(counted(len(samples), "sample"))
    for metric, words in (("compile_count", "compiles"), ("compile_time_s", "compile time")):
        if len(workloads) == 1 and (values := [s.metrics[metric] for s in samples if metric in s.metrics]):
            parts.append(f"{'median ' * (len(values) > 1)}{words} {format_value(metric, median(values))}")
    if failed := sum(sample.status != "ok" for sample in samples):
        parts.append(f"{failed:,} not ok")
    return ", ".join(parts)


def say(text: str) -> None:
    print(printable(f"ctrack: {text}"), file=sys.stderr)
