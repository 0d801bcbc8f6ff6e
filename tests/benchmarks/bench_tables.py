"""The GRU and layer-norm tables as Markdown, at sizes that two cores finish in about three minutes."""

from tests.benchmarks.commands import measure
from tests.benchmarks.figures import report
from tracker.reports.payoffs import payoff_table

BACKENDS = ("--backend", "none,torchscript,aot_eager,inductor", "--no-count")
SIZES = {
    "unrolled_gru": ("T=8", "batch=64"),
    "layernorm_lstm": ("T=4", "batch=64", "dim=256", "backward=true"),
}


def main(samples=2):
    for workload, sizes in SIZES.items():
        options = [*(word for size in sizes for word in ("-p", size)), *BACKENDS, "--samples", str(samples)]
        seconds, run = measure(workload, *options)
        table, machine = payoff_table(run.results), run.machine
        hardware = ", ".join(
            filter(None, [machine.cpu, f"{machine.cores} cores", machine.gpu, table.threads])
        )
        print(f"\n`ctrack run {workload} {' '.join(options)}` ({hardware}, torch {run.environment.torch})\n")
        for cells in (table.header, ["---"] * 2 + ["--:"] * (len(table.header) - 2), *table.rows):
            print(f"| {' | '.join(cells)} |")
        print()
        report(f"{workload}: whole command", seconds, "s")
        report(f"{workload}: cases that are not ok", sum(r.status != "ok" for r in run.results), at_most=0)
