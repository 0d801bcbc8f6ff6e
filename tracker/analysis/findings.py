"""Graph breaks and recompiles, by the source line that caused them."""

from collections import defaultdict
from collections.abc import Iterable

from pydantic import BaseModel, Field

from tracker.document import Finding, Result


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
