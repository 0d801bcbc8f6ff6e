"""Why a run costs what it does: what grows, what recompiles and where graphs break."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from pydantic import BaseModel, Field

from tracker.analysis.scaling import (
    FunctionGrowth,
    Scaling,
    Sweep,
    find_sweeps,
    function_growth,
    scaling_of,
)
from tracker.document import Finding, Result, Run


class SourceLine(BaseModel):
    """The graph breaks or the recompiles that one line caused."""

    file: str | None
    line: int | None
    function: str | None
    count: int
    reasons: list[str] = Field(description="Each distinct one, the most frequent first")

    @property
    def place(self) -> str:
        where = ":".join(str(part) for part in (self.file, self.line) if part is not None) or "unknown line"
        return f"{where} in {self.function}" if self.function else where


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


def findings_of(result: Result, kind: str) -> list[Finding]:
    """A case's `graph_breaks` or `recompiles`. Its samples repeat them, so the fullest one speaks for all."""
    lists: list[list[Finding]] = [getattr(sample, kind) or [] for sample in result.samples]
    return max(lists, key=lambda findings: sum(finding.count for finding in findings), default=[])


def group_findings(findings: Iterable[Finding]) -> list[SourceLine]:
    """By source line, the most frequent first."""
    reasons: dict[tuple[str | None, int | None], dict[str, int]] = defaultdict(lambda: defaultdict(int))
    functions: dict[tuple[str | None, int | None], str | None] = {}
    for finding in findings:
        place = (finding.file, finding.line)
        reasons[place][finding.reason] += finding.count
        functions[place] = functions.get(place) or finding.function
    lines = [
        SourceLine(
            file=file,
            line=line,
            function=functions[file, line],
            count=sum(counts.values()),
            reasons=sorted(counts, key=counts.__getitem__, reverse=True),
        )
        for (file, line), counts in reasons.items()
    ]
    return sorted(lines, key=lambda line: line.count, reverse=True)
