"""Why a run costs what it does: what grows, what recompiles and where graphs break."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from pydantic import BaseModel, Field

from tracker.analysis.findings import SourceLine, findings_of, group_findings
from tracker.analysis.scaling import (
    FunctionGrowth,
    Scaling,
    Sweep,
    find_sweeps,
    function_growth,
    scaling_of,
)
from tracker.document import Run


class Explanation(BaseModel):
    run: str
    scaling: list[Scaling]
    functions: list[FunctionGrowth] = Field(
        description="For each workload and param, the most worrying first"
    )
    recompiles: list[SourceLine]
    graph_breaks: list[SourceLine]


def explain(run: Run, estimate_at: Mapping[str, float] | None = None) -> Explanation:
    """`estimate_at` gives a size by param; the default is one step past the largest measured."""
    sizes = estimate_at or {}
    sweeps = find_sweeps(run.results)
    cases = run.cases().values()
    return Explanation(
        run=run.id,
        scaling=[fit for sweep in sweeps for fit in scaling_of(sweep, estimate_at=sizes.get(sweep.param))],
        functions=[
            fit
            for sweep in costliest_sweeps(sweeps)
            for fit in function_growth(sweep, estimate_at=sizes.get(sweep.param))
        ],
        recompiles=group_findings(f for case in cases for f in findings_of(case, "recompiles")),
        graph_breaks=group_findings(f for case in cases for f in findings_of(case, "graph_breaks")),
    )


def costliest_sweeps(sweeps: Iterable[Sweep]) -> list[Sweep]:
    """For each workload and param, the counted sweep with the most sizes and calls. Needs no details."""
    counted: dict[tuple[str, str], list[tuple[int, float, Sweep]]] = defaultdict(list)
    for sweep in sweeps:
        if measured := sweep.measured("python_calls"):
            counted[sweep.case.workload, sweep.param].append((len(measured[0]), measured[1][-1], sweep))
    return [max(group, key=lambda entry: entry[:2])[2] for group in counted.values()]
