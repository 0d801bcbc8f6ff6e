"""Why a head is worse than its base: what is new in it, what grew, and what is set up differently."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
from statistics import median
from typing import Any, Literal

from tracker.analysis.comparison_model import CallGrowth, Difference, Growth
from tracker.analysis.findings import SourceLine, findings_of, group_findings
from tracker.compiles import compile_failed, compile_kind
from tracker.document import Finding, Result, Run, values_by_metric
from tracker.metrics import PHASES, UNCHARGED

Pair = tuple[Result, Result]
MOST_FUNCTIONS = 20
_TOOLCHAIN = {
    "compiler": "compiler",
    "vector_isa": "vector ISA",
    "cuda": "CUDA",
    "triton": "Triton",
    "python": "Python",
}
_FOLDER = re.compile(r"(^|[._])dir(_root)?$")
# The lists of settings that torch leaves out of its dumps and cache keys, which each release extends.
_BOOKKEEPING = re.compile(r"^_(cache|save)_config_")
# Dynamo makes these from the rest of a function after a graph break.
_RESUMED = ("torch_dynamo_resume_in_", "<resume in ", "resume_in_")
# Line numbers, sizes, addresses and the folders of a checkout differ between two reports of one cause.
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|\d+|(?<![^\s\"'(])/[^\s\"']*/")


def new_findings(pairs: Iterable[Pair], kind: Literal["graph_breaks", "recompiles"]) -> list[SourceLine]:
    """Those that the base lacks, or has less often. One that only moved within its function is not new."""
    new = []
    for base, head in pairs:
        before, after = findings_of(base, kind), findings_of(head, kind)
        spare: Counter[tuple[Any, ...]] = Counter()
        for finding in before:
            spare[_cause(finding)] += finding.count
        places = {(_cause(finding), finding.line) for finding in before}
        # Those that stayed on their line are the first to be matched.
        for finding in sorted(after, key=lambda f: (_cause(f), f.line) not in places):
            matched = min(spare[_cause(finding)], finding.count)
            spare[_cause(finding)] -= matched
            if more := finding.count - matched:
                new.append(finding.model_copy(update={"count": more}))
    return group_findings(new)


def compiled_functions(result: Result) -> Counter[str]:
    """How many distinct functions of each file and name were compiled: a file may hold many a `forward`."""
    functions = {
        (_file_name(record.get("co_filename")), str(record["co_name"]), str(record.get("co_firstlineno")))
        for sample in result.samples
        for record in sample.compiles
        if record.get("co_name") and compile_kind(record) == "forward" and not compile_failed(record)
        if record.get("has_guarded_code") is not False
    }
    names = [(file, name) for file, name, _ in functions if not name.startswith(_RESUMED)]
    return Counter(f"{name} in {file}" if file else name for file, name in names)


def phase_growth(pairs: Iterable[Pair]) -> list[Growth]:
    totals: dict[str, Growth] = {}
    for pair in pairs:
        before, after = (values_by_metric(result.samples) for result in pair)
        if before.keys().isdisjoint(PHASES) or after.keys().isdisjoint(PHASES):
            continue
        for phase in PHASES:
            if phase in before or phase in after:
                total = totals.setdefault(phase, Growth(name=phase, base=0, head=0))
                total.base += median(before.get(phase, [0]))
                total.head += median(after.get(phase, [0]))
    return sorted(totals.values(), key=lambda phase: phase.base - phase.head)


def function_growth(pairs: Iterable[Pair]) -> list[CallGrowth]:
    """Ranked by the calls gained, times the share of its calls that are new.

    A busy function gains many calls from any change, while the cause is one whose own work multiplied.
    """
    before: Counter[str] = Counter()
    after: Counter[str] = Counter()
    for pair in pairs:
        base, head = (next((s.functions for s in result.samples if s.functions), None) for result in pair)
        if base and head:
            before.update(base)
            after.update(head)
    gains = after - before
    # Counts repeat only to within a few calls in a million.
    least = after.total() / 20_000
    names = [name for name, gain in gains.items() if gain >= least and name != UNCHARGED]
    names.sort(key=lambda name: (-(gains[name] ** 2) / after[name], name))
    return [CallGrowth(name=name, base=before[name], head=after[name]) for name in names[:MOST_FUNCTIONS]]


def toolchain_differences(base: Run, head: Run) -> list[Difference]:
    """A fact that one side does not state is no difference."""
    before, after = (
        {label: getattr(run.environment, name) for name, label in _TOOLCHAIN.items()}
        | {"driver": run.machine.driver}
        for run in (base, head)
    )
    return [d for d in _differences(before, after) if d.base is not None and d.head is not None]


def config_differences(base: Run, head: Run, pairs: Sequence[Pair]) -> list[Difference]:
    """Environment variables, torch's settings, and the params that a workload leaves at their defaults."""
    found = _differences(base.environment.settings, head.environment.settings)
    dumps = [(base.environment.configs, head.environment.configs)]
    for before, after in pairs:
        dumps.append((_first_dumps(before), _first_dumps(after)))
        if before.defaults and after.defaults:
            found += _differences(before.defaults, after.defaults, f"{after.workload}: default of ")
    changed = {(name, old[name], new[name]) for old, new in dumps for name in old.keys() & new.keys()}
    for name, old, new in sorted(changed):
        if old != new:
            was, now = _settings(base.configs.get(old)), _settings(head.configs.get(new))
            # Each torch release adds and drops hundreds of settings; only a changed value tells anything.
            if base.environment.torch != head.environment.torch or not (was and now):
                was, now = ({key: side[key] for key in was.keys() & now.keys()} for side in (was, now))
            found += _differences(was, now, name.removesuffix("_config") + ".")
    return list({difference.name: difference for difference in found}.values())


def _cause(finding: Finding) -> tuple[str, str | None, str]:
    function = finding.function and _INCIDENTAL.sub("", finding.function)
    return _file_name(finding.file), function, _INCIDENTAL.sub("", finding.reason.strip().partition("\n")[0])


def _file_name(path: Any) -> str:
    return PurePosixPath(str(path or "")).name


def _first_dumps(result: Result) -> dict[str, str]:
    records = (record for sample in result.samples if not sample.counted for record in sample.compiles)
    first = next(records, {})
    return {name: key for name, key in first.items() if name.endswith("_config") and isinstance(key, str)}


def _settings(dump: str | None) -> dict[str, Any]:
    try:
        settings = json.loads(dump or "{}")
    except (ValueError, RecursionError):
        return {}
    pairs = settings.items() if isinstance(settings, dict) else ()
    # Some folders default to the working directory, which differs between any two checkouts.
    folders = {name for name, value in pairs if _FOLDER.search(name) and str(value).startswith("/")}
    return {name: value for name, value in pairs if name not in folders and not _BOOKKEEPING.search(name)}


def _differences(before: Mapping[str, Any], after: Mapping[str, Any], prefix: str = "") -> list[Difference]:
    def text(value: Any) -> str | None:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    return [
        Difference(name=prefix + name, base=text(before.get(name)), head=text(after.get(name)))
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]
