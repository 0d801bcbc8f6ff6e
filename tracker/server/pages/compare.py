"""The Compare page."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from fastapi import APIRouter, Request, Response

from tracker.analysis.comparison_model import Comparison, Row, Side
from tracker.comparing import compare_named
from tracker.document import CaseKey, Result, Run, pool_results
from tracker.errors import NotFoundError
from tracker.fields import Name
from tracker.listings import RunFilter
from tracker.local import LocalBackend
from tracker.metrics import PHASES
from tracker.reports import sections
from tracker.reports.markdown import render_markdown
from tracker.server.dependencies import DatabaseDep, ThresholdsDep
from tracker.server.pages.cases import run_choices
from tracker.server.pages.rendering import render
from tracker.server.pages.summaries import CaseSummary
from tracker.server.pages.views import PageNumber, Slice, View
from tracker.store import history
from tracker.store.database import Database

CASES_A_PAGE = 12
UNCHANGED_A_PAGE = 50
_CASES_WHEN_UNCHANGED = 6
router = APIRouter()


class CompareView(View):
    base: Name | None = None
    head: Name | None = None
    page: PageNumber = 1
    unchanged: PageNumber | None = None


@dataclass
class ComparedCase:
    base: CaseSummary | None
    head: CaseSummary
    rows: list[Row] = field(default_factory=list)

    @property
    def longest(self) -> float:
        return max(side.seconds or 0 for side in (self.base, self.head) if side)


class _OneRequest(LocalBackend):
    """Keeps the outlines that the comparison reads, since the phase bars are drawn from the same ones."""

    def __init__(self, database: Database) -> None:
        self.database, self.name = database, database.name
        self.outlines: dict[str, Run] = {}

    def get_run(self, run_id: str, details: bool | Collection[CaseKey] = True) -> Run:
        run = super().get_run(run_id, details)
        self.outlines.setdefault(run_id, run)
        return run

    def cases(self, side: Side | None) -> dict[CaseKey, Result]:
        return pool_results(r for run in (side.runs if side else ()) for r in self.outlines[run].results)


@router.get("/compare")
def compare_page(request: Request, database: DatabaseDep, thresholds: ThresholdsDep) -> Response:
    view, backend = CompareView.of(request), _OneRequest(database)
    fault = None
    try:
        view = _with_both_sides(backend, view)
        if view.base and view.head:
            comparison = compare_named(backend, view.base, view.head, thresholds)
            context = compare_context(
                view, comparison, backend.cases(comparison.base), backend.cases(comparison.head)
            )
            return render(request, "compare.html", **context)
    except NotFoundError as error:
        fault = str(error)
    recent = run_choices(backend.list_runs(RunFilter(limit=50)).items)
    return render(
        request, "compare_choice.html", 404 if fault else 200, view=view, fault=fault, recent=recent
    )


def compare_context(
    view: CompareView, comparison: Comparison, base: dict[CaseKey, Result], head: dict[CaseKey, Result]
) -> dict[str, Any]:
    changed = [row for row in comparison.rows if row.verdict != "unchanged"]
    unchanged = [row for row in comparison.rows if row.verdict == "unchanged"]
    # With nothing to report, the page still shows where the time goes in the slowest cases.
    timed = [row for row in unchanged if row.metric == "compile_time_s"]
    shown = changed or sorted(timed, key=lambda row: row.head, reverse=True)[:_CASES_WHEN_UNCHANGED]
    keys = list(dict.fromkeys(row.case for row in shown))
    part = Slice(total=len(keys), size=CASES_A_PAGE, asked=view.page)
    cases = {
        key: ComparedCase(CaseSummary(base[key]) if key in base else None, CaseSummary(head[key]))
        for key in keys[part.start : part.stop]
    }
    for row in shown:
        if row.case in cases:
            cases[row.case].rows.append(row)
    sides = [side for case in cases.values() for side in (case.base, case.head) if side]
    rest = Slice(total=len(unchanged), size=UNCHANGED_A_PAGE, asked=view.unchanged or 1)
    return {
        "view": view,
        "comparison": comparison,
        "title": sections.title(comparison),
        "headline": sections.headline(comparison),
        "remarks": sections.remarks(comparison),
        "markdown": render_markdown(comparison),
        "counts": Counter(row.verdict for row in comparison.rows),
        "devices": len({key.device for key in head}) > 1,
        "has_changes": bool(changed),
        "cases": cases,
        "part": part,
        "phases": [phase for phase in PHASES if any(side.medians.get(phase) for side in sides)],
        "unchanged": unchanged[rest.start : rest.stop],
        "rest": rest,
    }


def _with_both_sides(backend: LocalBackend, view: CompareView) -> CompareView:
    """A head left out is the newest run, and a base left out is the run before the head."""
    head, base = view.head, view.base
    if not head and (newest := backend.list_runs(RunFilter(limit=1)).items):
        head = newest[0].id
    if head and not base:
        on_track = backend.list_runs(RunFilter(track=head, limit=1)).items
        run = backend.get_run(on_track[0].id if on_track else head, details=False)
        with backend.database.read() as connection:
            base = history.previous_run(connection, run.id, [result.workload for result in run.results])
    return view.model_copy(update={"base": base, "head": head})
