"""The words of a comparison, in the order that every format gives them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tracker.analysis.comparison import name_cases
from tracker.analysis.comparison_model import Comparison, Difference, Row
from tracker.analysis.findings import SourceLine
from tracker.display import ABSENT, case_label, counted, format_change, format_value
from tracker.metrics import metric_named

MOST_ROWS = 40
MOST_FUNCTIONS = 10
LONGEST_TEXT = 200
_SETTING = 60  # two of them stand side by side
ROW_HEADER = ("Verdict", "Case", "Metric", "Base", "Head", "Change", "Threshold")
_GROWTH_HEADER = ("Base", "Head", "Change")


@dataclass(frozen=True)
class Section:
    """A table. `code` and `numbers` are column indexes; `omitted` counts the rows past the limit."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    code: Sequence[int] = ()
    numbers: Sequence[int] = ()
    folded: bool = False
    omitted: int = 0


def title(comparison: Comparison) -> str:
    if comparison.verdict == "inconclusive" and not comparison.compared:
        return "Nothing could be compared"
    return comparison.verdict.capitalize() + " (accepted)" * comparison.accepted


def headline(comparison: Comparison) -> str:
    """The row that decided the verdict, in a sentence."""
    alike = [row for row in comparison.rows if row.verdict == comparison.verdict]
    if comparison.verdict == "unchanged":
        return f"Nothing moved past its threshold in {counted(comparison.compared, 'case')}."
    if not alike:
        return "No case has a result to judge on both sides."
    more = f", and {counted(len(alike) - 1, 'more row')}" if len(alike) > 1 else ""
    return f"{describe_row(alike[0])}{more}."


def describe_row(row: Row) -> str:
    change = f"is {row.head_text}" if row.base is None else f"went from {row.base_text} to {row.head_text}"
    if row.worsening is not None:
        change += f" ({row.change_text})"
    if row.verdict == "inconclusive" and not row.note:
        change += ", which may be noise"
    return f"{row.label} of {case_label(row.case)} {change}"


def remarks(comparison: Comparison) -> list[str]:
    """What stands beside the verdict, because it may change how that is read."""
    lines = []
    if comparison.toolchain:
        changes = "; ".join(f"{d.name} {_short(d.base)} to {_short(d.head)}" for d in comparison.toolchain)
        lines.append(f"The toolchain differs, which alone can move times and calls: {changes}.")
    for side, cases in (("base", comparison.only_base), ("head", comparison.only_head)):
        if cases:
            lines.append(f"Only the {side} has {name_cases(cases, MOST_ROWS)}.")
    return lines + comparison.notes


def sides(comparison: Comparison) -> str:
    base = comparison.base.label if comparison.base else "none"
    pairs = f" Pairs of samples: {comparison.pairs}." if comparison.pairs else ""
    return f"Base: {base}. Head: {comparison.head.label}.{pairs}"


def sections(comparison: Comparison) -> list[Section]:
    changed = [row for row in comparison.rows if row.verdict != "unchanged"]
    unchanged = [row for row in comparison.rows if row.verdict == "unchanged"]
    tables = [
        _rows("", changed),
        _rows(counted(len(unchanged), "unchanged row"), unchanged, folded=True),
        _findings("New graph breaks", comparison.graph_breaks),
        _findings("New recompiles", comparison.recompiles),
        _phases(comparison),
        _functions(comparison),
        _config(comparison.config),
    ]
    return [table for table in tables if table.rows]


def _rows(heading: str, rows: Sequence[Row], folded: bool = False) -> Section:
    shown = rows[:MOST_ROWS]
    devices = len({row.case.device for row in rows}) > 1
    noted = any(row.note for row in shown)
    cells = [
        [
            row.verdict,
            _short(case_label(row.case, device=devices)),
            row.label,
            row.base_text,
            row.head_text,
            row.change_text,
            row.threshold_text,
            *[_short(row.note or "")] * noted,
        ]
        for row in shown
    ]
    header = ROW_HEADER + ("Note",) * noted
    return Section(heading, header, cells, [1], [3, 4, 5, 6], folded, len(rows) - len(shown))


def _findings(heading: str, lines: Sequence[SourceLine]) -> Section:
    shown = lines[:MOST_FUNCTIONS]
    cells = [[_short(line.place), f"{line.count:,}", _short(line.reasons[0])] for line in shown]
    return Section(heading, ("Where", "Times", "Reason"), cells, [0], [1], omitted=len(lines) - len(shown))


def _phases(comparison: Comparison) -> Section:
    """Only beside a time that got worse, since otherwise their growth is noise."""
    slower = any(
        row.metric == "compile_time_s" and row.verdict in ("regression", "warning", "inconclusive")
        for row in comparison.rows
    )
    grown = [phase for phase in comparison.phases if slower and phase.head > phase.base]
    cells = [[metric_named(p.name).label, *_growth(p.name, p.base, p.head)] for p in grown]
    return Section("Phases that grew", ("Phase", *_GROWTH_HEADER), cells, numbers=[1, 2, 3])


def _functions(comparison: Comparison) -> Section:
    shown = comparison.functions[:MOST_FUNCTIONS]
    cells = [[_short(f.name), *_growth("python_calls", f.base, f.head)] for f in shown]
    heading = "Functions whose calls grew, likeliest cause first"
    return Section(heading, ("Function", *_GROWTH_HEADER), cells, [0], [1, 2, 3])


def _config(differences: Sequence[Difference]) -> Section:
    cells = [
        [_short(d.name), _short(d.base, _SETTING), _short(d.head, _SETTING)] for d in differences[:MOST_ROWS]
    ]
    omitted = len(differences) - len(cells)
    return Section("Config that differs", ("Setting", "Base", "Head"), cells, [0, 1, 2], omitted=omitted)


def _growth(metric: str, base: float, head: float) -> list[str]:
    change = format_change(base, head) if base else "new"
    return [format_value(metric, base), format_value(metric, head), change]


def _short(text: str | None, most: int = LONGEST_TEXT) -> str:
    line = ABSENT if text is None else text.strip().partition("\n")[0]
    return line if len(line) <= most else line[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
