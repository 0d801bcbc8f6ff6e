"""Which cases to measure again before a regression is believed."""

import json
from collections.abc import Iterable
from typing import Any

from tracker.alert_listings import Alert
from tracker.analysis.comparison import compare_runs
from tracker.analysis.comparison_rows import is_noisy
from tracker.document import CaseKey, Run
from tracker.thresholds import Thresholds


def slower_cases(base: Run, head: Run, thresholds: Thresholds) -> list[CaseKey]:
    """An alert takes a few points to open, and by then the build of the first may be gone."""
    rows = compare_runs(base, head, thresholds).rows
    return [row.case for row in rows if row.verdict == "regression" and row.base and is_noisy(row.metric)]


def doubted_cases(alert: Alert) -> list[CaseKey]:
    """Those whose regression could be noise, unless the alert is confirmed."""
    changes = [] if alert.confirmed_by else alert.changes
    return [c.case for c in changes if c.verdict == "regression" and c.still_worse and is_noisy(c.metric)]


def cases_behind(cases: Iterable[CaseKey], measured: Iterable[CaseKey]) -> list[CaseKey]:
    """The measured cases that those stand for. The case of an exponent stands for each size of its sweep."""
    wanted = set(cases)
    sweeps = [(case, json.loads(case.params)) for case in wanted if "[" in case.params]
    return [key for key in measured if key in wanted or any(_is_size_of(key, *sweep) for sweep in sweeps)]


def _is_size_of(key: CaseKey, sweep: CaseKey, params: dict[str, Any]) -> bool:
    own = json.loads(key.params)
    # A size that is the param's default is not in the key.
    return key._replace(params=sweep.params) == sweep and all(
        own.get(name) == params.get(name)
        or (isinstance(params.get(name), list) and (name not in own or own[name] in params[name]))
        for name in own | params
    )
