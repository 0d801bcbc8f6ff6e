"""How pages order, name and colour cases, and link to their history."""

import json
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

from tracker.analysis.payoff import IMPL, meant_to_be_eager
from tracker.display import case_label
from tracker.document import CaseKey
from tracker.listings import RunSummary
from tracker.metrics import METRICS, TORCHSCRIPT, metric_named
from tracker.server.pages.views import query_string

BASELINE = "baseline"
# What a workload is known by: the first of these that it has.
HEADLINE_METRICS = ("compile_time_s", "compilation_latency", "compile_time_instruction_count")
Style = tuple[int, int]  # a colour and a dash
_COLOURS, _DASHES = 8, 3


def is_baseline(case: CaseKey) -> bool:
    """It is there to be compared with, and is not meant to call on torch.compile."""
    return case.backend == TORCHSCRIPT or meant_to_be_eager(case.backend, json.loads(case.params).get(IMPL))


def value_order(value: Any) -> tuple[float, str]:
    """Numbers by size, so that 16 comes before 128."""
    return (value, "") if isinstance(value, int | float) else (float("inf"), str(value))


@lru_cache(maxsize=4096)
def case_order(case: CaseKey) -> tuple[Any, ...]:
    params = json.loads(case.params)
    return case.workload, [(name, value_order(value)) for name, value in params.items()], case[2:]


def short_labels(cases: Collection[CaseKey]) -> dict[CaseKey, str]:
    """For cases that stand under their workload's name."""
    device = len({case.device for case in cases}) > 1
    return {case: case_label(case, workload=False, device=device) for case in cases}


def styles(cases: Sequence[CaseKey]) -> list[Style]:
    """Where they fit, the first param that varies gives the colour and everything else the dash."""
    params = [json.loads(case.params) for case in cases]
    for name in sorted({name for one in params for name in one}):
        firsts = _numbered([repr(one.get(name)) for one in params])
        rests = _numbered(
            [repr((one | {name: 0}, case[2:])) for one, case in zip(params, cases, strict=True)]
        )
        if 0 < max(firsts) < _COLOURS and max(rests) < _DASHES:
            return list(zip(firsts, rests, strict=True))
    return [(index % _COLOURS, index // _COLOURS % _DASHES) for index in range(len(cases))]


def trend_path(case: CaseKey, track: str, machine: str, **more: str | None) -> str:
    """The history of this one case."""
    return "/trends" + query_string(**case._asdict(), track=track, machine=machine, **more)


def metric_choices(names: set[str]) -> list[tuple[str, str]]:
    ordered = [name for name in METRICS if name in names] + sorted(names - METRICS.keys())
    return [(name, metric_named(name).label) for name in ordered]


def run_choices(runs: Iterable[RunSummary]) -> list[tuple[str, str]]:
    def label(run: RunSummary) -> str:
        facts = (run.commit and run.commit[:8], run.torch and f"torch {run.torch}", run.track)
        return " \N{MIDDLE DOT} ".join([*filter(None, facts), f"{run.started_at:%Y-%m-%d %H:%M}"])

    return [(run.id, label(run)) for run in runs]


def _numbered(items: list[str]) -> list[int]:
    numbers = {item: number for number, item in enumerate(dict.fromkeys(items))}
    return [numbers[item] for item in items]
